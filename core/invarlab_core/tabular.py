"""The one reader of CSV, TSV and xlsx tables. Cells stay text until they are asked for."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_core.levels import level_text, level_value
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import require_within
from invarlab_core.table_cells import MISSING, DecimalMarks, cell_number, plain_number
from invarlab_core.workbook import workbook_rows

# A row is kept as one string, which takes a tenth of the memory of a string for each cell.
_JOIN = "\x1f"
_BLANK = _JOIN + " \t\N{NO-BREAK SPACE}"
_HEADER_WITHIN = 100
_BATCH_CELLS = 1 << 17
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
        return list(map(cache(_tidy), (row.split(_JOIN, place + 1)[place] for row in self._rows)))

    def levels(self, column: str) -> list[str]:
        """Words as they are, and numbers in the one spelling of `level_text`."""
        marks, cells, spelled = DecimalMarks(self.name, self._delimiter), self.text(column), {}
        for line, cell in zip(self.lines, cells, strict=True):
            if cell not in spelled:
                spelled[cell] = cell
                if not isinstance(level_value(plain_number(cell)), str):
                    marks.see(line, [cell])
                    spelled[cell] = level_text(plain_number(cell))
        marks.require_one_reading()
        return list(map(spelled.__getitem__, cells))

    def numbers(
        self, columns: Sequence[str], advice: str = "", threads: int = 1
    ) -> NDArray[np.float64]:
        """(rows, columns), with NaN for an empty cell, NA or NaN. `advice` ends the message about
        a cell that is no number."""
        places = [self._places[column] for column in columns]
        marks = DecimalMarks(self.name, self._delimiter)
        values, size = (
            np.empty((len(self._rows), len(places))),
            _BATCH_CELLS // len(self._places) + 1,
        )

        def read(start: int) -> None:
            rows, into = self._rows[start : start + size], values[start : start + size]
            try:
                into[:] = _parsed(rows, places)
            except ValueError:
                into[:] = [self._numbers_of(start + n, columns, advice) for n in range(len(rows))]

        with ThreadPoolExecutor(threads) as pool:
            reading = pool.map(read, range(0, len(values), size))
            for line, row in zip(self.lines, self._rows, strict=True):
                if marks.could_learn_from(row):
                    marks.see(line, list(map(row.split(_JOIN).__getitem__, places)))
            list(reading)
        marks.require_one_reading()
        return values

    def _numbers_of(self, row: int, columns: Sequence[str], advice: str) -> list[float | None]:
        """The slow way, which knows every kind of space, and can name a fault."""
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


def _parsed(rows: list[str], places: list[int]) -> NDArray[np.float64]:
    """All cells as one column, since Arrow's own reader is slow for thousands of columns."""
    # The renderer reads only labels, and does without Arrow.
    import pyarrow as pa  # type: ignore[import-untyped]
    import pyarrow.compute as pc  # type: ignore[import-untyped]

    split = pc.split_pattern(pa.array(map(plain_number, rows), pa.large_string()), _JOIN)
    cells = split.values.take((split.offsets.to_numpy()[:-1, None] + places).ravel())
    if any(" " in row for row in rows):
        cells = pc.ascii_trim_whitespace(cells)
    is_missing = pc.is_in(pc.ascii_lower(cells), pa.array(MISSING, cells.type))
    numbers = pc.if_else(is_missing, None, cells).cast(pa.float64())
    return np.reshape(numbers.to_numpy(zero_copy_only=False), (len(rows), len(places)))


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
    for at, row in enumerate(row.lower() for _, row in islice(rows, _HEADER_WITHIN)):
        if not any(all(column in row for column in each) for each in wanted):
            continue
        cells = [cell.strip() for cell in row.split(_JOIN)]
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
    numbers = (row.partition(_JOIN)[0].strip() for _, row in rows)
    numbered = columns[0] in ("", "unnamed: 0") and all(map(str.isdigit, numbers))
    places = {column: at for at, column in enumerate(columns) if column and (at or not numbered)}
    unnamed = [at for at, column in enumerate(columns) if not column and (at or not numbered)]
    first, at = next(iter(places.items()))
    last, name_of = max([at, *unnamed]), cache(column_name)
    for line, row in rows:
        extra = row.count(_JOIN) + 1 - len(columns)
        if extra < 0 or (extra and row.rstrip(_BLANK).count(_JOIN) >= len(columns)):
            raise InputError(
                f"{name}, line {line}: the row has {len(columns) + extra} cells, and the header "
                f"{len(columns)}. Give each row a cell for each column, even an empty one."
            )
        cells = row.split(_JOIN, last + 1)
        if filled := unnamed and [place + 1 for place in unnamed if cells[place].strip()]:
            raise InputError(f"{name}, line {line}: column {filled[0]} has a value and no header.")
        if name_of(cells[at]) == first and column_name(row) == column_name(header[1]):
            raise InputError(f"{name}, line {line}: the header is repeated. Remove that line.")
    written = {column: _tidy(headers[place]) for column, place in places.items()}
    return Table(
        name, written, [line for line, _ in rows], places, [row for _, row in rows], delimiter
    )
