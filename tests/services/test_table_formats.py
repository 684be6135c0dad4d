import csv
import io
import json
from operator import length_hint

import pyarrow.parquet as pq
from hypothesis import given
from hypothesis import strategies as st

from invarlab_core import results
from invarlab_core.results import JobTable, Part, Table, encode_tables
from invarlab_gateway import table_formats
from invarlab_gateway.table_formats import FORMATS

COLUMNS = {
    "id": (["007", "8", "=1"], "string"),
    '100% "s"': (['a,"b"', "%s\n", None], "string"),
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


def stored(columns, rows):
    parts = encode_tables({"t": Table(list(columns), rows)})
    described = [
        Part("step", p["part"], p["n_rows"], p["columns"], p["kinds"], None) for p in parts
    ]
    return JobTable("t", described), [p["cells"].split("\n") for p in parts if p["n_rows"]]


def written(suffix, rows, columns=COLUMNS):
    return b"".join(FORMATS[suffix][1](*stored(columns, rows)))


def test_a_column_has_one_type_whichever_part_decides_it(monkeypatch):
    monkeypatch.setattr(results, "PART_ROWS", 2)
    table = pq.read_table(io.BytesIO(written("parquet", ROWS)))
    assert list(map(str, table.schema.types)) == [kind for _, kind in COLUMNS.values()]
    assert repr(table.to_pylist()) == repr(json.loads(written("json", ROWS)))
    assert table.to_pydict() == {name: cells for name, (cells, _) in COLUMNS.items()} | {
        "level": ["45", "22.5", "upper"],
        "huge": ["1", "2", str(1 << 63)],
    }


NUMBERS = st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
TEXTS = st.text('a1,"\n é\\') | st.just("null")


@given(st.lists(st.tuples(NUMBERS, NUMBERS | st.booleans() | TEXTS)), st.sampled_from([1, 2]))
def test_csv_is_what_the_standard_library_writes(rows, width):
    columns, rows = ["a,b", "c"][:width], [row[:width] for row in rows]
    csv.writer(expected := io.StringIO(), lineterminator="\n").writerows([columns, *rows])
    assert written("csv", rows, columns).decode() == expected.getvalue()


def test_only_text_is_kept_from_running_as_a_formula():
    rows = [[-1], ["-1"], ["=a\rb"], ["a=b"]]
    assert written("csv", rows, ["@"]) == b"'@\n-1\n'-1\n\"'=a\nb\"\na=b\n"


def test_an_empty_table_keeps_its_columns():
    assert pq.read_table(io.BytesIO(written("parquet", []))).column_names == list(COLUMNS)
    assert json.loads(written("json", [])) == []
    assert list(csv.reader(io.StringIO(written("csv", []).decode()))) == [list(COLUMNS)]


def test_each_format_is_sent_while_rows_are_still_being_read(monkeypatch):
    monkeypatch.setattr(results, "PART_ROWS", 100)
    monkeypatch.setattr(table_formats, "ROW_GROUP_ROWS", 100)
    table, blocks = stored(["name"], [[f"row {n}"] for n in range(1000)])
    for _, write in FORMATS.values():
        unread = iter(blocks)
        left = {length_hint(unread) for chunk in write(table, unread) if len(chunk) > 100}
        assert left == set(range(10))
