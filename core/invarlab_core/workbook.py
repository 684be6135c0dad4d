"""The cells of an xlsx workbook, as text."""

import copy
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from string import digits
from xml.parsers import expat

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import require_within

_CELL_BYTES = 32
_COLUMN = re.compile(r"\$?([A-Za-z]{1,3})\$?")
_DAMAGED: tuple[type[Exception], ...] = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, expat.ExpatError),
    *(EOFError, ValueError, RuntimeError),
)


def workbook_rows(data: bytes, name: str, limits: Limits) -> Iterator[tuple[int, list[str]]]:
    """Each row of the one filled sheet, with its number."""
    try:
        require_within(_memory_needed(data, limits), f"bytes for {name}", limits, "max_table_bytes")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            book.get_sheet_by_name(each.name, load_merged_cells=False)
            for each in book.sheets_metadata
            if each.typ == SheetTypeEnum.WorkSheet
        ]
    except _DAMAGED as error:
        raise InputError(
            f"{name} cannot be read as an xlsx workbook ({error}). Save it as xlsx or CSV."
        ) from error
    filled = [sheet for sheet in sheets if sheet.start is not None]
    if len(filled) > 1:
        names = ", ".join(repr(sheet.name) for sheet in filled)
        raise InputError(f"{name} has several filled sheets: {names}. Save one to a file.")
    for sheet in filled:
        rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        for number, row in enumerate(rows, 1):
            yield number, [_text(cell) for cell in row]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, CellError) else str(cell)


class _Extent:
    """How far a part's filled cells reach, and how much shared text they stand for."""

    def __init__(self) -> None:
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._start
        self.row = self.column = self.rows = self.columns = 0
        self.strings = self.longest_string = self.shared_cells = self._string_start = 0

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "c":
                self.column += 1
                self.shared_cells += attributes.get("t") == "s"
                if "r" in attributes:
                    letters = attributes["r"].rstrip(digits)
                    self.row, self.column = int(attributes["r"][len(letters) :]), _column(letters)
            case "v" | "is":
                if self.row > self.rows or self.column > self.columns:
                    self.rows = max(self.rows, self.row)
                    self.columns = max(self.columns, self.column)
            case "row":
                self.row, self.column = int(attributes.get("r", self.row + 1)), 0
            case "sst":
                self.strings = max(0, int(attributes.get("uniqueCount", 0)))
            case "si":
                self._string_start = self.parser.CurrentByteIndex
                self.parser.EndElementHandler = self._end

    def _end(self, tag: str) -> None:
        if tag.endswith("si"):
            length = self.parser.CurrentByteIndex - self._string_start
            self.longest_string = max(self.longest_string, length)


@lru_cache(1 << 15)
def _column(letters: str) -> int:
    if not (match := _COLUMN.fullmatch(letters)):
        raise ValueError(f"{letters[:20]!r} is not a column")
    return sum(
        (ord(each) - ord("A") + 1) * 26**at for at, each in enumerate(match[1].upper()[::-1])
    )


def _memory_needed(data: bytes, limits: Limits) -> int:
    """Calamine holds each sheet as a full rectangle, and copies shared text into every cell, so a
    few kilobytes can ask for terabytes. It would abort the process rather than fail."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = {name.lower() for name in archive.namelist()}
    if "xl/workbook.xml" not in names or names & {"xl/workbook.bin", "content.xml"}:
        raise ValueError("it is another kind of zip file")
    if (unpacked := sum(entry.file_size for entry in archive.infolist())) > limits.max_table_bytes:
        return unpacked
    parts = []
    for entry in archive.infolist():
        parts.append(part := _Extent())
        # One byte more than stated, to notice an entry that is larger than it says.
        longer = copy.copy(entry)
        longer.file_size += 1
        is_xml = entry.filename.lower().endswith((".xml", ".rels")) or "sheets/" in entry.filename
        with archive.open(longer) as stream:
            while chunk := stream.read(1 << 20):
                if is_xml:
                    part.parser.Parse(chunk)
            if stream.tell() != entry.file_size:
                raise ValueError(f"{entry.filename} has another size than it states")
    cells = sum(part.rows * part.columns + part.strings for part in parts)
    longest = max(part.longest_string for part in parts)
    return cells * _CELL_BYTES + longest * sum(part.shared_cells for part in parts)
