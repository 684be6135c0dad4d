"""An upload's manifest: a table that labels its files."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

from invarlab_core.errors import InputError
from invarlab_core.levels import level_value
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import require_within
from invarlab_core.table_cells import cell_number
from invarlab_core.tabular import Table, read_table
from invarlab_renderer.collections.archive import Archive, Member
from invarlab_renderer.collections.problems import refuse_any

_NAMES = {"manifest.csv", "manifest.tsv", "manifest.xlsx"}
_UNREADABLE = re.compile(r"manifest\.(xls|xlsm|ods|numbers|(csv|tsv|xlsx)\.\w+)")
_NAME_COLUMNS = ("file", "id", "class", "identity")
_LEVEL_COLUMNS = ("level", "repeat")
_KNOWN = (*_NAME_COLUMNS, *_LEVEL_COLUMNS)
_NAME = re.compile(r"[^\x00-\x1f]{1,255}")
# As numbers, these would lose their leading zeros or their last digits.
_CODE = re.compile(r"0\d+|\d{13,}")
# A spreadsheet would run text that starts like this, and takes an apostrophe to mean text.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

Value = str | float | None
Labels = dict[str, Value]


@dataclass(frozen=True)
class Manifest:
    member: Member | None
    columns: list[str]
    rows: list[tuple[Member, Labels]]
    """Labels by column, but for `file`."""

    def names(self, column: str) -> list[str] | None:
        return [str(labels[column]) for _, labels in self.rows] if column in self.columns else None


def spreadsheet_safe(text: str) -> str:
    """As a manifest's cell, from which the import takes the apostrophe off again."""
    return f"'{text}" if _FORMULA.match(text) else text


def _as_meant(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def label_files(archive: Archive, files: list[Member], limits: Limits) -> Manifest:
    """Without a manifest, each file has one row with no labels."""
    member = _find(archive.visible)
    if member is None:
        return Manifest(None, [], [(file, {}) for file in files])
    name = str(member.path)
    require_within(member.info.file_size, f"bytes for {name}", limits, "max_table_bytes")
    try:
        data = archive.read(member)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    table = read_table(data, name, ["file"], limits=limits)
    require_within(len(table.lines), f"rows for {name}", limits, "max_images")
    listed = _listed_files(table, member.path.parent, files)
    # A template's optional columns are often left blank.
    columns = [each for each in table.columns if each not in _KNOWN or any(table.text(each))]
    values = {_as_meant(column): _values(table, column) for column in columns if column != "file"}
    rows = [
        (file, {column: cells[row] for column, cells in values.items()})
        for row, file in enumerate(listed)
    ]
    return Manifest(member, list(map(_as_meant, columns)), rows)


def _find(members: list[Member]) -> Member | None:
    found = [member for member in members if member.path.name.lower() in _NAMES]
    if len(found) > 1:
        refuse_any("A collection has one manifest; keep one of", [str(m.path) for m in found])
    if not found:
        refuse_any(
            "This manifest cannot be read; save it as manifest.csv, manifest.tsv or manifest.xlsx",
            [str(m.path) for m in members if _UNREADABLE.fullmatch(m.path.name.lower())],
        )
    return found[0] if found else None


def _listed_files(table: Table, folder: PurePosixPath, files: list[Member]) -> list[Member]:
    """A cell is a path from the manifest, or any end of a path that fits only one file."""
    by_path = {file.path: file for file in files}
    by_end: dict[str, list[Member]] = defaultdict(list)
    for file in files:
        parts = file.path.parts
        for start in range(len(parts)):
            end = "/".join(parts[start:])
            by_end[end].append(file)
            by_end[end.removesuffix(file.path.suffix)].append(file)

    listed, problems = [], []
    for line, cell in zip(table.lines, table.text("file"), strict=True):
        path = PurePosixPath(cell.replace("\\", "/"))
        exact = by_path.get(folder / path)
        fitting = [exact] if exact else by_end.get(str(path), [])
        listed += fitting
        if not fitting:
            problems.append(f"line {line}: {cell!r} is not among the files")
        elif len(fitting) > 1:
            problems.append(
                f"line {line}: {cell!r} fits {fitting[0].path} and {fitting[1].path}; give its path"
            )
    unlisted = [f"{path} has no row" for path in sorted(by_path.keys() - {f.path for f in listed})]
    # The first of each kind, since a misspelt name is one of both.
    refuse_any(
        f"{table.name} and the files must list the same; add, correct or remove these",
        [*problems[:10], *unlisted[:10], *problems[10:], *unlisted[10:]],
    )
    return listed


def _values(table: Table, column: str) -> list[Value]:
    cells = list(map(_as_meant, table.text(column)))
    if column in _NAME_COLUMNS:
        refuse_any(
            f"{table.name}: each `{column}` must be one line of 1 to 255 characters. These are not",
            [
                f"line {line}: {cell[:60]!r}"
                for line, cell in zip(table.lines, cells, strict=True)
                if not _NAME.fullmatch(cell)
            ],
        )
        return list(cells)
    is_level = column in _LEVEL_COLUMNS
    numbers = list(map(cell_number, cells))
    if None in numbers or (not is_level and any(map(_CODE.fullmatch, cells))):
        return [
            _as_meant(cell) or None for cell in (table.levels if is_level else table.text)(column)
        ]
    return [
        None if number is None or math.isnan(number) else level_value(level)
        for number, level in zip(numbers, table.levels(column), strict=True)
    ]
