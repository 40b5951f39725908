"""An experiment's data: named tables of rows, written as CSV."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Row = dict[str, Any]


class Table(list[Row]):
    def where(self, **wanted: Any) -> "Table":
        return Table(row for row in self if all(row[name] == value for name, value in wanted.items()))

    def by(self, name: str) -> dict[Any, "Table"]:
        """The rows for each value of a column, in order of first appearance."""
        groups: dict[Any, Table] = defaultdict(Table)
        for row in self:
            groups[row[name]].append(row)
        return dict(groups)

    def column(self, name: str) -> NDArray[Any]:
        return np.array([row[name] for row in self])

    def mean(self, name: str) -> float:
        return float(self.column(name).mean())

    def write(self, path: Path) -> None:
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(self[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(self)


Tables = dict[str, Table]
