"""Numbers as spreadsheets and people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, 1'234.5, −20."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

_TIDY = str.maketrans(dict.fromkeys("−–‒‐‑", "-") | dict.fromkeys("\u00a0\u2009\u202f’'", " "))


def _syntax(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups of two before the last are India's: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    # Only this form takes an exponent, so the mark in 1.250E+06 is a decimal one.
    plain = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    return re.compile(rf"[+-]? ?(?:{plain}|(?:{grouped})(?:[{decimal}]\d*)?)", re.ASCII)


_SYNTAX = {".": _syntax(".", ","), ",": _syntax(",", ".")}
_PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,20}\.(?:[0-9]{1,2}|[0-9]{4,})")

UNCOMPUTED = "=…"  # Stands for a workbook's formula that has no stored value.
FOOTNOTE = re.compile(r"[*∗†‡§¶¹²³⁰⁴-⁹ᵃᵇᶜᵈᵉ]|\^\w\b|\[\^?\w{1,3}\]")
_SPREAD = r"\^?(?:±|\+/?[-−])\s*\d[\d.,'’\s]*(?:[eE][+-]?\d+)?%?"
_REMARK = re.compile(rf"(?:\s*(?:{_SPREAD}|\^?\([^()]*\)|\[[^][]*\]|\^?(?:{FOOTNOTE.pattern})))++$")
_POWER_OF_TEN = re.compile(r"10(\^\d|[¹²³⁴-⁹])")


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


def without_remark(text: str) -> str:
    """The 18.0 of "18.0 ± 1.0", "18.0 (1.0)" or "18.0*"."""
    match = len(text) < 100 and not _POWER_OF_TEN.match(text) and _REMARK.search(text, 1)
    return text[: match.start()].rstrip() if match else text


def is_remark(text: str) -> bool:
    """Whether it is words or a percentage, and so no attempt at a score."""
    return bool(re.search(r"[^\W\d]{2}|^[^\W\d]|%|^[✓✔✗*†?]+$", without_remark(text)))


class StoredNumber(str):
    """A workbook's number, as Python writes it. It is never ambiguous, and shows nothing about the text."""

    __slots__ = ()


class NumberReader:
    """Reads one file's numbers. Those that can be read in only one way show how to read "1,234"."""

    def __init__(self, cells: Iterable[str], usual_decimal: str | None) -> None:
        self._cells, self._usual_decimal = cells, usual_decimal
        self._remarked = self._assumed = ""  # An example of each, for the notes.

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks in use. It costs a pass over the file, so it waits for an ambiguous number."""
        written = (readings(without_remark(cell)) for cell in self._cells if type(cell) is not StoredNumber)
        return {mark for found in written if len(found) == 1 for mark in found}

    def score(self, cell: str) -> float:
        found = _cell_readings(cell)
        if not found and (found := readings(without_remark(cell))):
            self._remarked = self._remarked or cell
        if not found:
            cure = "Write a score, leave the cell empty, or choose other columns with --columns."
            raise ValueError(f"{cell[:40]!r} is not a number. {cure}")
        values = set(found.values())
        if len(values) == 1:
            return values.pop()
        if len(self._marks) == 1:
            return found[next(iter(self._marks))]
        if not self._marks and self._usual_decimal:
            if self._usual_decimal not in without_remark(cell):
                self._assumed = self._assumed or cell
            return found[self._usual_decimal]
        low, high = sorted(values, key=abs)
        raise ValueError(f"{cell[:40]!r} is ambiguous. Write {high:.0f} or {low:.4f}, whichever it means.")

    def notes(self, file: str) -> Iterator[str]:
        if self._remarked:
            yield f"The tables leave out what follows a score in {file}, as in {self._remarked[:40]!r}."
        if self._assumed:
            yield f"Commas were taken to mark thousands in cells of {file} such as {self._assumed[:40]!r}."

    def whole_number(self, cell: str) -> int:
        """A count has no fraction, so its "1,000" is a thousand."""
        if cell.isdecimal() and len(cell) < 19:
            return int(cell)
        value = max(_cell_readings(cell).values(), default=-1.0)
        if not (0 <= value < 2**63 and value.is_integer()):
            raise ValueError(f"{cell[:40]!r} is not a count.")
        return int(value)


def _cell_readings(cell: str) -> dict[str, float]:
    return readings(f"{float(cell):.17e}" if type(cell) is StoredNumber and "." in cell else cell)
