"""An experiment's data: named tables of rows, written as CSV."""

import csv
import io
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

Row = dict[str, Any]


class Table(list[Row]):
    def where(self, **wanted: Any) -> "Table":
        return Table(row for row in self if all(row[name] == value for name, value in wanted.items()))

    def by(self, name: str) -> dict[Any, "Table"]:
        """Returns the rows for each value of a column, in order of first appearance."""
        groups: dict[Any, Table] = defaultdict(Table)
        for row in self:
            groups[row[name]].append(row)
        return dict(groups)

    def column(self, name: str) -> NDArray[Any]:
        return np.array([row[name] for row in self])

    def mean(self, name: str) -> float:
        return float(self.column(name).mean())

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(self[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(self)
        return text.getvalue()


Tables = dict[str, Table]
