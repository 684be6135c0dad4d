"""Collects a step's result rows, column by column."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from invarlab_core.results import Table


class Tables(dict[str, Table]):
    def add(self, name: str, columns: Mapping[str, Any]) -> None:
        """Append rows. A single value fills its column, and NaN becomes a missing value."""
        cells = np.broadcast_arrays(*(_cells(values) for values in columns.values()))
        table = self.setdefault(name, Table(list(columns), []))
        if table.columns != list(columns):
            raise ValueError(f"The rows added to {name} have other columns than before")
        table.rows.extend(np.column_stack(cells).tolist())

    def add_records(self, name: str, records: Sequence[Mapping[str, Any]], **shared: Any) -> None:
        self.add(name, {key: [record[key] for record in records] for key in records[0]} | shared)


def _cells(values: Any) -> np.ndarray[Any, np.dtype[np.object_]]:
    plain = values.tolist() if hasattr(values, "tolist") else values
    cells = np.array(plain, dtype=object, ndmin=1)
    cells[cells != cells] = None
    return cells
