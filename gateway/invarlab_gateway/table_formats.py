"""A whole table as CSV, Parquet or JSON, a batch of rows at a time."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from invarlab_core.results import Cell
from invarlab_gateway.streams import Outbox

Row = list[Cell]
Rows = Callable[[], Iterator[Row]]
"""Starts again at each call, since a column's type is known only after its last row."""

BATCH_ROWS = 20_000

# A column with no value at all has the type that it has in other studies. Most are measures.
_TEXT = (
    "artifact", "class", "compared", "departures", "distance", "factor", "family", "file",
    "final_layer", "group", "id", "identity", "layer", "measured", "model", "normalise", "note",
    "outcome", "raw_outcome", "region", "resampled", "session", "source", "source_layer",
    "subject", "training", "type", "weights",
)  # fmt: skip
_COUNTS = ("seed", "unit", "channel", "row", "column")


def as_csv(columns: list[str], rows: Rows) -> Iterator[bytes]:
    for batch in _batches(chain([[*columns]], rows())):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_defused, row) for row in batch)
        yield text.getvalue().encode()


def as_json(columns: list[str], rows: Rows) -> Iterator[bytes]:
    types, separator = column_types(columns, rows()), ""
    yield b"["
    for batch in _batches(rows()):
        records = (
            dict(zip(columns, row, strict=True)) for row in zip(*_typed(batch, types), strict=True)
        )
        lines = (json.dumps(record, ensure_ascii=False) for record in records)
        yield (separator + "\n" + ",\n".join(lines)).encode()
        separator = ","
    yield b"\n]\n"


def as_parquet(columns: list[str], rows: Rows) -> Iterator[bytes]:
    # Imported on first use, so that the gateway starts sooner.
    import pyarrow as pa  # type: ignore[import-untyped]
    import pyarrow.parquet as pq  # type: ignore[import-untyped]

    arrow = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
    types, outbox = column_types(columns, rows()), Outbox()
    schema = pa.schema([(name, arrow[kind]) for name, kind in zip(columns, types, strict=True)])
    with pq.ParquetWriter(outbox, schema, compression="zstd") as writer:
        for batch in _batches(rows()):
            writer.write_batch(pa.record_batch(_typed(batch, types), schema=schema))
            yield outbox.take()
    yield outbox.take()


FORMATS: dict[str, tuple[str, Callable[[list[str], Rows], Iterator[bytes]]]] = {
    "csv": ("text/csv", as_csv),
    "parquet": ("application/vnd.apache.parquet", as_parquet),
    "json": ("application/json", as_json),
}


def column_types(columns: Sequence[str], rows: Iterable[Row]) -> list[type]:
    """For each column, the narrowest type that loses none of its values."""
    seen: list[set[type]] = [set() for _ in columns]
    inexact = set[int]()
    for batch in _batches(rows):
        for place, cells in enumerate(zip(*batch, strict=True)):
            seen[place] |= (found := set(map(type, cells)) - {type(None)})
            if int in found and (most := max(abs(c) for c in cells if type(c) is int)) > 1 << 53:
                inexact.add(place)
                seen[place] |= {str} if most >= 1 << 63 else set()
    types: list[type] = []
    for place, (name, found) in enumerate(zip(columns, seen, strict=True)):
        if found == {int, float} and place not in inexact:
            found = {float}
        types.append(_by_name(name) if not found else found.pop() if len(found) == 1 else str)
    return types


def _by_name(column: str) -> type:
    if column in _TEXT:
        return str
    is_count = column.startswith("n_") or column.endswith(("_seed", "layer_index"))
    return int if is_count or column in _COUNTS else float


def _typed(batch: list[Row], types: list[type]) -> list[list[object]]:
    return [
        [cell if cell is None or type(cell) is kind else kind(cell) for cell in cells]
        for kind, cells in zip(types, zip(*batch, strict=True), strict=True)
    ]


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while batch := list(islice(remaining, BATCH_ROWS)):
        yield batch


def _defused(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(cell, str):
        return cell
    # The writer quotes a line feed, but a lone carriage return would end the row.
    text = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if cell.startswith(tuple("=+-@\t\r")) else text
