"""A whole table as CSV, Parquet or JSON, a block of rows at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic_core import from_json

from invarlab_core.results import Block, JobTable, Kinds
from invarlab_gateway.streams import Outbox

ROW_GROUP_ROWS = 50_000

# A column with no value at all has the type that it has in other studies. Most are measures.
_TEXT = (
    "artifact", "class", "compared", "departures", "distance", "factor", "family", "file",
    "final_layer", "group", "id", "identity", "layer", "measured", "model", "normalise", "note",
    "outcome", "raw_outcome", "region", "resampled", "session", "source", "source_layer",
    "subject", "training", "type", "weights",
)  # fmt: skip
_COUNTS = ("seed", "unit", "channel", "row", "column")
_NUMBERS = Kinds.INTEGER | Kinds.LONG | Kinds.FLOAT
_to_json = json.JSONEncoder(ensure_ascii=False).encode
_NEEDS_QUOTES = re.compile(r'[,"\n]')


def as_csv(table: JobTable, blocks: Iterable[Block]) -> Iterator[bytes]:
    yield (",".join(map(_csv_text, table.columns)) + "\n").encode()
    kinds = table.kinds
    for block in blocks:
        rows = map(",".join, zip(*map(_csv_fields, block, kinds), strict=True))
        # A reader would skip an empty line.
        yield ("\n".join([row or '""' for row in rows]) + "\n").encode()


def as_json(table: JobTable, blocks: Iterable[Block]) -> Iterator[bytes]:
    keys = (_to_json(name).replace("%", "%%") for name in table.columns)
    record = "{" + ", ".join(f"{key}: %s" for key in keys) + "}"
    kinds, separator = table.kinds, "\n"
    yield b"["
    for block in blocks:
        rows = zip(*map(_json_fields, block, kinds), strict=True)
        yield (separator + ",\n".join([record % row for row in rows])).encode()
        separator = ",\n"
    yield b"\n]\n"


def as_parquet(table: JobTable, blocks: Iterable[Block]) -> Iterator[bytes]:
    # Imported on first use, so that the gateway starts sooner.
    import pyarrow as pa  # type: ignore[import-untyped]
    import pyarrow.parquet as pq  # type: ignore[import-untyped]

    arrow = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
    kinds, outbox, group, n_rows = table.kinds, Outbox(), [], 0
    types = {
        name: _type_of(each) if each else _by_name(name)
        for name, each in zip(table.columns, kinds, strict=True)
    }
    schema = pa.schema({name: arrow[each] for name, each in types.items()})
    # Measures hardly ever repeat, and a dictionary of them takes longer than all the rest.
    repeating = [name for name, each in types.items() if each is not float]
    with pq.ParquetWriter(outbox, schema, compression="zstd", use_dictionary=repeating) as writer:
        for block in blocks:
            group.append(pa.record_batch(list(map(_typed, block, kinds)), schema=schema))
            if (n_rows := n_rows + len(group[-1])) >= ROW_GROUP_ROWS:
                writer.write_table(pa.Table.from_batches(group))
                group, n_rows = [], 0
                yield outbox.take()
        if group:
            writer.write_table(pa.Table.from_batches(group))
    yield outbox.take()


FORMATS: dict[str, tuple[str, Callable[[JobTable, Iterable[Block]], Iterator[bytes]]]] = {
    "csv": ("text/csv", as_csv),
    "parquet": ("application/vnd.apache.parquet", as_parquet),
    "json": ("application/json", as_json),
}


def _type_of(kinds: Kinds) -> type:
    """The narrowest that loses none of a column's values."""
    if kinds == Kinds.BOOLEAN:
        return bool
    if kinds in Kinds.INTEGER | Kinds.LONG:
        return int
    return float if kinds in Kinds.INTEGER | Kinds.FLOAT else str


def _by_name(column: str) -> type:
    if column in _TEXT:
        return str
    is_count = column.startswith("n_") or column.endswith(("_seed", "layer_index"))
    return int if is_count or column in _COUNTS else float


def _typed(column: str, kinds: Kinds) -> list[Any]:
    cells: list[Any] = from_json(column)
    if len(kinds) < 2:
        return cells
    convert = _type_of(kinds)
    return [cell if cell is None else convert(cell) for cell in cells]


def _json_fields(column: str, kinds: Kinds) -> list[str]:
    if len(kinds) < 2 and kinds != Kinds.TEXT:
        return column[1:-1].split(",")
    cells = _typed(column, kinds)
    if _type_of(kinds) is float:  # A set would take -0.0 for 0.0.
        return list(map(_to_json, cells))
    fields = {cell: _to_json(cell) for cell in set(cells)}
    return [fields[cell] for cell in cells]


def _csv_fields(column: str, kinds: Kinds) -> list[str]:
    if kinds in _NUMBERS:
        # Their JSON is their CSV, and to print floats again would take most of the time.
        return column[1:-1].replace("null", "").split(",")
    cells = from_json(column)
    fields = {None: ""} | {cell: _csv_text(cell) for cell in set(cells) if isinstance(cell, str)}
    return [fields[cell] if cell in fields else str(cell) for cell in cells]


def _csv_text(cell: str) -> str:
    # Some readers end a row at a lone carriage return.
    text = cell.replace("\r\n", "\n").replace("\r", "\n")
    # A spreadsheet would run text that starts like a formula.
    if cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
