"""Stored tables as data frames."""

from collections.abc import Iterable
from itertools import groupby

import pandas as pd

from invarlab_core.results import Table


def frame_of(tables: Iterable[Table]) -> pd.DataFrame:
    """The rows of all, under the union of their columns."""
    frames = [
        pd.DataFrame([row for table in alike for row in table.rows], columns=columns)
        for columns, alike in groupby(tables, lambda table: table.columns)
    ]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
