"""What a table's cells mean as numbers."""

import math
import re
from collections.abc import Sequence

from invarlab_core.errors import InputError

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class DecimalMarks:
    """Watches the numbers of a table for signs that a point or comma groups thousands."""

    def __init__(self, name: str, delimiter: str | None) -> None:
        self._name = name
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        self._usual = "," if delimiter == ";" else "."
        self._first: dict[str, tuple[int, str]] = {}
        self._proven: set[str] = set()

    def could_learn_from(self, text: str) -> bool:
        return ("," in text and "," not in self._proven) or (
            "." not in self._proven and "." in text
        )

    def see(self, line: int, cells: Sequence[str]) -> None:
        joined = "".join(cells)
        for mark in ".,":
            if mark in joined and mark not in self._proven:
                marked = [cell.strip() for cell in cells if mark in cell]
                self._first.setdefault(mark, (line, marked[0]))
                if mark == self._usual or not all(map(_GROUPED.fullmatch, marked)):
                    self._proven.add(mark)

    def require_one_reading(self) -> None:
        if len(self._first) > 1:
            first, second = (f"{cell!r} on line {line}" for line, cell in self._first.values())
            raise InputError(
                f"{self._name} has both {first} and {second}. Write all numbers with one decimal "
                "mark and no thousands separator."
            )
        for mark, (line, cell) in self._first.items():
            if mark not in self._proven:
                raise InputError(
                    f"{self._name}, line {line}: {cell!r} could be {cell.replace(mark, '')} or "
                    f"{cell.replace(mark, '.')}. Write numbers with {self._usual!r} as the decimal "
                    "mark and no thousands separator."
                )


def plain_number(text: str) -> str:
    """With a decimal point, and a hyphen for the typographic minus."""
    return text.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def cell_number(cell: str) -> float | None:
    """NaN for a missing value, and None for what is no number."""
    text = plain_number(cell).strip()
    if text.lower() in MISSING:
        return math.nan
    try:
        # Python reads 1_2 as 12.
        return None if "_" in text else float(text)
    except ValueError:
        return None
