"""Numbers as spreadsheets and people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, 1'234.5, −20."""

import math
import re
from collections.abc import Iterable

_TIDY = str.maketrans(dict.fromkeys("−–‒‐‑", "-") | dict.fromkeys("\u00a0\u2009\u202f’'", " "))


def _syntax(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups of two before the last are India's: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return re.compile(
        rf"[+-]? ?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII
    )


_SYNTAX = {".": _syntax(".", ","), ",": _syntax(",", ".")}
_PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,20}\.(?:[0-9]{1,2}|[0-9]{4,})")


def readings(text: str) -> dict[str, float]:
    """Decimal mark -> the value that `text` has with that mark. Empty if it is no number."""
    if _PLAIN_DECIMAL.fullmatch(text):  # Nearly every cell of a large file, so worth a short cut.
        return {".": float(text)}
    text = text.translate(_TIDY)
    if text.startswith("(") and text.endswith(")"):  # A spreadsheet's accounting format.
        text = f"-{text[1:-1]}"
    found = {}
    for decimal, thousands in (".,", ",."):
        if _SYNTAX[decimal].fullmatch(text) and text.count(decimal) <= 1:
            value = float(text.replace(thousands, "").replace(" ", "").replace(decimal, "."))
            if math.isfinite(value):
                found[decimal] = value
    return found


class NumberReader:
    """Reads one file's numbers. Those that can be read in only one way show how to read "1,234"."""

    def __init__(self, cells: Iterable[str], delimiter: str) -> None:
        self._readings = {cell: readings(cell) for cell in set(cells)}
        marks = {mark for found in self._readings.values() if len(found) == 1 for mark in found}
        self._decimal = next(iter(marks)) if len(marks) == 1 else None
        self._plain_csv = not marks and delimiter == ","

    def score(self, cell: str) -> float:
        found = self._readings[cell]
        if not found:
            raise ValueError(f"{cell[:40]!r} is not a number. Write a raw score, or leave the cell empty.")
        values = set(found.values())
        if len(values) == 1:
            return values.pop()
        if self._decimal:
            return found[self._decimal]
        if self._plain_csv and "." in cell:  # How every program writes a CSV file.
            return found["."]
        low, high = sorted(values, key=abs)
        raise ValueError(f"{cell!r} is ambiguous. Write {high:.0f} or {low:.4f}, whichever it means.")

    def whole_number(self, cell: str) -> int:
        """A count has no fraction, so its "1,000" is a thousand."""
        if cell.isdecimal() and len(cell) < 19:
            return int(cell)
        value = max(self._readings[cell].values(), default=-1.0)
        if not (0 <= value < 2**63 and value.is_integer()):
            raise ValueError(f"{cell[:40]!r} is not a count of frames.")
        return int(value)
