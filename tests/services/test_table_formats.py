import io
import json

import pyarrow.parquet as pq

from invarlab_gateway import table_formats
from invarlab_gateway.table_formats import FORMATS

COLUMNS = {
    "id": (["007", "8", "=1"], "string"),
    "late_float": ([1, 2, 2.5], "double"),
    "late_value": ([None, None, 3], "int64"),
    "flag": ([True, None, False], "bool"),
    "level": ([45, 22.5, "upper"], "string"),
    "huge": ([1, 2, 1 << 63], "string"),
    "exact": ([1, 2, (1 << 53) + 1], "int64"),
    "note": ([None] * 3, "string"),
    "seed": ([None] * 3, "int64"),
    "p": ([None] * 3, "double"),
}
ROWS = [list(row) for row in zip(*(cells for cells, _ in COLUMNS.values()), strict=True)]


def written(suffix, rows):
    return b"".join(FORMATS[suffix][1](list(COLUMNS), lambda: iter(rows)))


def test_a_column_has_one_type_whichever_batch_decides_it(monkeypatch):
    monkeypatch.setattr(table_formats, "BATCH_ROWS", 2)
    table = pq.read_table(io.BytesIO(written("parquet", ROWS)))
    assert list(map(str, table.schema.types)) == [kind for _, kind in COLUMNS.values()]
    assert table.to_pylist() == json.loads(written("json", ROWS))
    assert table.to_pydict() == {name: cells for name, (cells, _) in COLUMNS.items()} | {
        "level": ["45", "22.5", "upper"],
        "huge": ["1", "2", str(1 << 63)],
    }


def test_an_empty_table_keeps_its_columns():
    assert pq.read_table(io.BytesIO(written("parquet", []))).column_names == list(COLUMNS)
    assert json.loads(written("json", [])) == []
    assert written("csv", []).decode() == ",".join(COLUMNS) + "\n"


def test_each_format_is_sent_while_rows_are_still_being_read(monkeypatch):
    monkeypatch.setattr(table_formats, "BATCH_ROWS", 100)
    read = [0]

    def rows():
        for read[0] in range(1000):
            yield [f"row {read[0]}"]

    for _, write in FORMATS.values():
        sent_at = [read[0] for chunk in write(["name"], rows) if len(chunk) > 100]
        assert len(set(sent_at)) >= 10
        assert sent_at[0] < 100
