"""The one reader of CSV, TSV and xlsx tables. Cells stay text until they are asked for."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_core.levels import level_text, level_value
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import require_within
from invarlab_core.table_cells import DecimalMarks, cell_number, plain_number
from invarlab_core.workbook import workbook_rows

# A row is kept as one string, which takes a tenth of the memory of a string for each cell.
_JOIN = "\x1f"
_BLANK = _JOIN + " \t\N{NO-BREAK SPACE}"
_HEADER_WITHIN = 100
_BATCH = 64
Rows = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Table:
    name: str
    headers: dict[str, str]
    """By column, in the file's order, its header as written. A column is named in lower case."""
    lines: list[int]
    """Each row's line in the file, for messages."""
    _places: dict[str, int]
    _rows: list[str]
    _delimiter: str | None

    @property
    def columns(self) -> list[str]:
        return list(self.headers)

    def text(self, column: str) -> list[str]:
        """As written, so that 007 stays 007, but trimmed. An empty cell is ""."""
        place = self._places[column]
        return [_tidy(row.split(_JOIN, place + 1)[place]) for row in self._rows]

    def levels(self, column: str) -> list[str]:
        """Words as they are, and numbers in the one spelling of `level_text`."""
        marks, levels = DecimalMarks(self.name, self._delimiter), self.text(column)
        for row, (line, cell) in enumerate(zip(self.lines, levels, strict=True)):
            if not isinstance(level_value(plain_number(cell)), str):
                marks.see(line, [cell])
                levels[row] = level_text(plain_number(cell))
        marks.require_one_reading()
        return levels

    def numbers(self, columns: Sequence[str], advice: str = "") -> NDArray[np.float64]:
        """(rows, columns), with NaN for an empty cell, NA or NaN. `advice` ends the message about
        a cell that is no number."""
        places = [self._places[column] for column in columns]
        marks = DecimalMarks(self.name, self._delimiter)
        values = np.empty((len(self._rows), len(places)))
        for line, row in zip(self.lines, self._rows, strict=True):
            if marks.could_learn_from(row):
                marks.see(line, list(map(row.split(_JOIN).__getitem__, places)))
        for start in range(0, len(values), _BATCH):
            rows, into = self._rows[start : start + _BATCH], values[start : start + _BATCH]
            try:
                into[:] = np.loadtxt(
                    map(_for_numpy, rows), delimiter=_JOIN, usecols=places, comments=None, ndmin=2
                )
            except ValueError:
                into[:] = [self._numbers_of(start + n, columns, advice) for n in range(len(rows))]
        marks.require_one_reading()
        return values

    def _numbers_of(self, row: int, columns: Sequence[str], advice: str) -> list[float | None]:
        """The slow way, which knows every word for a missing value, and can name a fault."""
        cells = self._rows[row].split(_JOIN)
        numbers = [cell_number(cells[self._places[column]]) for column in columns]
        if None in numbers:
            column = columns[numbers.index(None)]
            raise InputError(
                f"{self.name}, line {self.lines[row]}: {cells[self._places[column]][:60]!r} in "
                f"column {self.headers[column]!r} is not a number. Write a plain number with no "
                f"thousands separator, or leave a missing value empty.{advice}"
            )
        return numbers


def _for_numpy(row: str) -> str:
    text = f"{_JOIN}{plain_number(row)}{_JOIN}"
    for missing in ("", "NA") if "N" in row else ("",):
        # Neighbouring cells share a separator, so one pass gets every other.
        while (gap := f"{_JOIN}{missing}{_JOIN}") in text:
            text = text.replace(gap, f"{_JOIN}nan{_JOIN}")
    return text[1:-1]


def read_table(
    data: bytes,
    name: str,
    required: Collection[str],
    *alternatives: Collection[str],
    limits: Limits | None = None,
) -> Table:
    """The header is the row that has all `required` columns, or all of one of the `alternatives`.
    Titles above it, empty rows, and an unnamed first column of row numbers are passed over."""
    limits = limits or Limits()
    require_within(len(data), f"bytes for {name}", limits, "max_table_bytes")
    wanted = [required, *alternatives]
    if data.startswith(b"PK\x03\x04"):
        delimiter = None
        rows = [(line, _JOIN.join(cells)) for line, cells in workbook_rows(data, name, limits)]
    else:
        delimiter = max(",;\t", key=lambda each: _header(_glance(data, name, each), wanted)[0])
        rows = list(_text_rows(data, name, delimiter, strict=True))
    rows = [(line, row) for line, row in rows if row.strip(_BLANK)]
    width, at = _header(iter(rows), wanted)
    if not width:
        choices = ", or ".join(" and ".join(f"`{name}`" for name in each) for each in wanted)
        found = f"It starts with {rows[0][1][:80].split(_JOIN)}" if rows else "It is empty"
        raise InputError(f"{name} needs a header row with {choices}. {found}.")
    return _checked_table(name, rows[at], rows[at + 1 :], delimiter)


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip().strip("\0"))


def column_name(header: str) -> str:
    return " ".join(_tidy(header).lower().split())


def _text_rows(data: bytes, name: str, delimiter: str, strict: bool) -> Rows:
    lines = enumerate(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig"), 1)
    try:
        for number, line in lines:
            if '"' in line:
                rest = chain([line], (text for _, text in lines))
                reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=strict)
                yield number, _JOIN.join(next(reader))
            else:
                yield number, line.removesuffix("\n").replace(delimiter, _JOIN)
    except UnicodeDecodeError as error:
        read = data.decode(errors="replace").partition("\N{REPLACEMENT CHARACTER}")[0]
        number = read.count("\n") + 1
        raise InputError(
            f"{name}, line {number}: this is not UTF-8 text. Save it as CSV UTF-8 or as xlsx."
        ) from error
    except csv.Error as error:
        if strict:
            raise InputError(f"{name}, line {number}: {error}. Check the quotes.") from error


def _glance(data: bytes, name: str, delimiter: str) -> Rows:
    return (row for row in _text_rows(data, name, delimiter, False) if row[1].strip(_BLANK))


def _header(rows: Rows, wanted: Sequence[Collection[str]]) -> tuple[int, int]:
    """The width and place of the widest row that fits, since a title may hold a column's name."""
    best = (0, 0)
    for at, (_, row) in enumerate(islice(rows, _HEADER_WITHIN)):
        cells = [cell.strip() for cell in row.lower().split(_JOIN)]
        fits = any(all(column in cells for column in each) for each in wanted)
        if fits and (width := len(cells) - cells.count("")) > best[0]:
            best = (width, at)
    return best


def _checked_table(
    name: str, header: tuple[int, str], rows: list[tuple[int, str]], delimiter: str | None
) -> Table:
    headers = header[1].rstrip(_BLANK).split(_JOIN)
    columns = list(map(column_name, headers))
    if not rows:
        raise InputError(f"{name} has no rows below its header on line {header[0]}.")
    for column, count in Counter(filter(None, columns)).items():
        if count > 1:
            raise InputError(f"{name}, line {header[0]}: {count} columns are named {column!r}.")
    # pandas and R write their row numbers into a first column without a name.
    numbers = {row.partition(_JOIN)[0].strip() for _, row in rows}
    numbered = columns[0] in ("", "unnamed: 0") and all(map(str.isdigit, numbers))
    places = {column: at for at, column in enumerate(columns) if column and (at or not numbered)}
    unnamed = [at for at, column in enumerate(columns) if not column and (at or not numbered)]
    first, at = next(iter(places.items()))
    for line, row in rows:
        if row.count(_JOIN) + 1 < len(columns) or row.rstrip(_BLANK).count(_JOIN) >= len(columns):
            raise InputError(
                f"{name}, line {line}: the row has {row.count(_JOIN) + 1} cells, and the header "
                f"{len(columns)}. Give each row a cell for each column, even an empty one."
            )
        cells = row.split(_JOIN, max([at, *unnamed]) + 1)
        if filled := [place + 1 for place in unnamed if cells[place].strip()]:
            raise InputError(f"{name}, line {line}: column {filled[0]} has a value and no header.")
        if column_name(cells[at]) == first and column_name(row) == column_name(header[1]):
            raise InputError(f"{name}, line {line}: the header is repeated. Remove that line.")
    written = {column: _tidy(headers[place]) for column, place in places.items()}
    return Table(
        name, written, [line for line, _ in rows], places, [row for _, row in rows], delimiter
    )
