import io
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pytest

from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.tabular import read_table

CLEAN = "identity,level,a,b\n007,45,1.5,-2\n1e3,22.5,,0.25\ncafé,upper,1234.5,1e-3\n"
CELLS = [
    ["identity", "level", "a", "b"],
    ["007", 45.0, 1.5, -2],
    ["1e3", 22.5, None, 0.25],
    ["café", "upper", 1234.5, 1e-3],
]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def read(data, **options):
    data = data.encode() if isinstance(data, str) else data
    table = read_table(data, "it.csv", ["identity", "level"], ["id"], **options)
    return table, table.levels("level"), table.numbers(["a", "b"])


def each_line(before="", after=""):
    return "".join(f"{before}{line}{after}\n" for line in CLEAN.splitlines())


ORDINARY = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr, and none at the end": CLEAN.strip().replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "header case and spaces": CLEAN.replace("identity,level,a", " Identity ,LEVEL, A"),
    "spaces": CLEAN.replace(",", ", "),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "titles": "Monkey 2; IT, left\nID,1234\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "45.0": CLEAN.replace(",45,", ",45.0,"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "#N/A": CLEAN.replace(",,", ",#N/A,"),
    "typographic minus": CLEAN.replace("-2", "\N{MINUS SIGN}2"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "empty columns": each_line(",", ",,"),
    "row numbers": each_line("3,").removeprefix("3"),
    "xlsx": workbook(CELLS),
    "xlsx with a title": workbook([[], [None, "Title"], [], *([None, *row] for row in CELLS)]),
}


@pytest.mark.parametrize("form", ORDINARY)
def test_an_ordinary_table_reads_as_the_clean_one(form):
    table, levels, values = read(ORDINARY[form])
    assert table.columns == ["identity", "level", "a", "b"]
    assert table.text("identity") == ["007", "1e3", "café"]
    assert levels == ["45", "22.5", "upper"]
    np.testing.assert_array_equal(values, [[1.5, -2], [np.nan, 0.25], [1234.5, 1e-3]])


def test_quoted_cells_hold_delimiters_and_line_breaks():
    table = read_table(b'file,note\n"a,b.png","two\nlines"\nc.png,5" disk\n', "it.csv", ["file"])
    assert table.text("file") == ["a,b.png", "c.png"]
    assert table.text("note") == ["two\nlines", '5" disk']
    assert table.lines == [2, 4]


BROKEN = [
    ("", "It is empty"),
    ("object,angle\n1,2\n", "`identity` and `level`, or `id`.*'object', 'angle'"),
    ("identity,level\n", "no rows"),
    (CLEAN + "x,1,2\n", "line 5: the row has 3 cells"),
    (CLEAN + "x,1,2,3,5\n", "line 5: the row has 5 cells"),
    (CLEAN.replace("a,b", "a, A"), "line 1: 2 columns are named 'a'"),
    (CLEAN.replace(",a,", ",,"), "line 2: column 3 has a value and no header"),
    (CLEAN + CLEAN, "line 5: the header is repeated"),
    (CLEAN.replace("007", '"007'), "line 2: .* quotes"),
    (CLEAN.encode("cp1252"), "line 4: this is not UTF-8"),
    (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
    (CLEAN.replace("0.25", "high"), "line 3: 'high' in column 'b' is not a number"),
    (CLEAN.replace("0.25", "1_2"), "'1_2' in column 'b' is not a number"),
    (CLEAN.replace("1234.5", '"1,234.5"'), "line 4: '1,234.5' .* thousands"),
    (CLEAN.replace("1234.5", '"1,234"'), "both '1.5' on line 2 and '1,234' on line 4"),
    ("id\tlevel\ta\tb\nx\t0\t1,234\t7\n", "line 2: '1,234' could be 1234 or 1.234"),
    ("id;level;a;b\nx;0;1.234;7\n", "line 2: '1.234' could be 1234 or 1.234"),
    ('id,level,a,b\nx,"1,000",1,7\n', "line 2: '1,000' could be"),
    (workbook(CELLS, CELLS), "several filled sheets"),
    (workbook([[], [], *CELLS, ["x", 1, "#DIV/0!", 2]]), "line 7: '#DIV/0!'"),
    (workbook(CELLS)[:900], "cannot be read as an xlsx"),
]


@pytest.mark.parametrize(("data", "message"), BROKEN, ids=[message for _, message in BROKEN])
def test_a_broken_or_ambiguous_table_names_the_file_and_cause(data, message):
    with pytest.raises(InputError, match=rf"it\.csv.*{message}"):
        read(data)


def test_a_table_past_the_limit_is_refused():
    with pytest.raises(InputError, match="INVARLAB_MAX_TABLE_BYTES"):
        read(CLEAN, limits=Limits(max_table_bytes=20))


def test_a_small_workbook_cannot_ask_for_much_memory():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(far_apart := io.BytesIO())
    with pytest.raises(InputError, match="INVARLAB_MAX_TABLE_BYTES"):
        read(far_apart.getvalue())

    padded = io.BytesIO(workbook(CELLS))
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 2_000_000)
    for data in (padded.getvalue(), workbook([["x" * 30_000]] * 100)):
        assert len(data) < 1_000_000
        with pytest.raises(InputError, match="INVARLAB_MAX_TABLE_BYTES"):
            read(data, limits=Limits(max_table_bytes=1_000_000))


def test_a_wide_table_takes_little_more_memory_than_its_values():
    values = np.random.default_rng(0).integers(0, 9999, (130, 2000)) / 8
    columns = [f"v{index}" for index in range(2000)]
    rows = [["id", *columns], *(["x", *map(str, row.tolist())] for row in values)]
    data = "\n".join(map(",".join, rows)).encode()
    table = read_table(data, "it.csv", ["id"])
    tracemalloc.start()
    numbers = table.numbers(columns)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(numbers, values)
    assert peak < 3 * values.nbytes
