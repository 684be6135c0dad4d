"""Recordings as tables: labels, then a column for each channel, or for each condition of an RDM."""

from collections.abc import Iterable
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from invarlab_analysis.recordings.blocks import GROUP_LABELS, Block, Findings, groups
from invarlab_analysis.recordings.files.variables import Budget
from invarlab_analysis.recordings.name_index import did_you_mean, some
from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import require_within
from invarlab_core.specs.recording import Label, RecordingSpec
from invarlab_core.tabular import Table, column_name, read_table

LABELS: tuple[str, ...] = get_args(Label)
# Columns of numbers that would pass for a channel, and shift every correlation.
_NO_CHANNELS = {
    *("angle", "rotation", "orientation", "position", "size", "levels", "object", "category"),
    *("condition", "cond", "stimulus", "stim", "image", "file", "label", "index", "roi", "area"),
    *("participant", "subj", "sub", "subjects", "monkey", "animal", "age", "ses", "sess", "day"),
    *("trial", "trials", "rep", "repetition", "repeats", "block", "runs", "chunk", "chunks"),
    *("onset", "duration", "time", "rt", "accuracy", "correct"),
}
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
_QUALIFIERS = ("_id", "_no", "_nr", "_num", "_number", "_idx", "_index")


def table_blocks(
    path: Path, name: str, spec: RecordingSpec, limits: Limits, found: Findings, threads: int
) -> list[Block]:
    columns = {label: label for label in LABELS}
    columns |= {label: column_name(column) for label, column in spec.label_variables.items()}
    table = _read(path, name, limits, [columns["identity"]], [columns["id"]])
    ignored = [column_name(column) for column in spec.ignore]
    for column in [*ignored, *(columns[label] for label in spec.label_variables)]:
        if column not in table.headers:
            raise InputError(f"no column is {column!r}.{did_you_mean(column, table.columns)}")
    found.ignored |= {table.headers[column]: "listed in `ignore`" for column in ignored}
    renamed = {columns[label] for label in spec.label_variables}
    columns = {
        label: column
        for label, column in columns.items()
        if column not in ignored and (label in spec.label_variables or column not in renamed)
    }
    labels = _labels(table, columns, found)
    if not {"id", "level"} & set(labels) and labels.duplicated().any():
        raise InputError(
            "several rows have the same labels. Name the column that tells them apart `level` or "
            "`repeat`, or say in `label_variables` which it is."
        )
    others = {*columns.values(), *ignored}
    channels = [column for column in table.columns if column not in others]
    if not channels:
        raise InputError("it has labels and no channels. Add a column for each channel.")
    is_rdm = "id" in labels and set(map(column_name, labels["id"])) == set(channels)
    is_rdm = is_rdm and spec.axes != ["condition", "channel"]
    if spec.axes not in (None, ["condition", "condition" if is_rdm else "channel"]):
        raise InputError("a table has a row for each pattern or condition. Leave out `axes`.")
    if not is_rdm:
        _require_channels(channels)
    Budget(limits).spend([len(labels), len(channels)])
    values = table.numbers(channels, " List a column that is no channel in `ignore`.", threads)
    if not is_rdm:
        return [Block(labels, values, [table.headers[column] for column in channels])]
    place = {column: at for at, column in enumerate(channels)}
    own_column = np.array([place[column_name(each)] for each in labels["id"]])
    return [
        Block(labels.iloc[rows], values[rows][:, own_column[rows]], None)
        for rows in groups(labels, GROUP_LABELS).values()
    ]


def label_table(path: Path, name: str, limits: Limits, found: Findings) -> pd.DataFrame:
    table = _read(path, f"the labels of {name}", limits, *([label] for label in LABELS))
    for column in table.columns:
        if column not in LABELS:
            found.ignored[f"labels: {table.headers[column]}"] = "not a label"
    return _labels(table, {label: label for label in LABELS}, found, "labels: ")


def _read(path: Path, name: str, limits: Limits, *headers: list[str]) -> Table:
    require_within(path.stat().st_size, "bytes", limits, "max_table_bytes")
    return read_table(path.read_bytes(), name, *headers, limits=limits)


def _labels(
    table: Table, columns: dict[str, str], found: Findings, source: str = ""
) -> pd.DataFrame:
    labels = {}
    for label, column in columns.items():
        if column not in table.headers:
            continue
        cells = table.levels(column) if label in ("level", "run", "repeat") else table.text(column)
        if not any(cells):
            found.ignored[source + table.headers[column]] = "empty"
            continue
        if label != "class" and "" in cells:
            raise InputError(
                f"{table.name}, line {table.lines[cells.index('')]}: "
                f"{table.headers[column]!r} is empty. Fill it in on every row."
            )
        if cells[-1].lower() in _SUMMARIES and cells.count(cells[-1]) == 1:
            raise InputError(
                f"{table.name}, line {table.lines[-1]}: {cells[-1]!r} is a summary of the other "
                "rows. Remove the row, or rename it if it is data."
            )
        labels[label], found.used[label] = cells, source + table.headers[column]
    return pd.DataFrame(labels, index=range(len(table.lines)), dtype=object)


def _require_channels(columns: Iterable[str]) -> None:
    def is_label(column: str) -> bool:
        word = column.replace(" ", "_")
        return word in _NO_CHANNELS or word in LABELS or word.endswith(_QUALIFIERS)

    if suspects := list(filter(is_label, columns)):
        raise InputError(
            f"{some(suspects)} would be read as a channel. List it in `ignore`, or say in "
            f"`label_variables` which of {', '.join(LABELS)} it holds."
        )
