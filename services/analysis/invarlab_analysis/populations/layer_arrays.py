"""An array for each layer, end to end in one file, which the cache keeps if it has room."""

import json
import os
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from invarlab_analysis.step_run import StepRun

BLOCK_BYTES = 16 << 20


class LayerArrays:
    """(n_rows, width) arrays. Rows come in any order of layers, and go a block at a time."""

    def __init__(self, run: StepRun, n_rows: int, widths: Sequence[int], dtype: str) -> None:
        self.n_rows, self.widths, self.dtype = n_rows, list(widths), dtype
        self.magnitudes = [0.0] * len(widths)
        self._row_bytes = [width * np.dtype(dtype).itemsize for width in widths]
        *self._starts, self._n_bytes = accumulate((n_rows * n for n in self._row_bytes), initial=0)
        self._run, self._file = run, run.reserve_scratch(self._n_bytes)

    @classmethod
    def restored(cls, run: StepRun, prefix: str) -> Self | None:
        """A copy of the cache's, if it has them."""
        try:
            index = json.loads(bytes(run.store.get(f"{prefix}/index.json")))
            arrays = cls(run, index["n_rows"], index["widths"], index["dtype"])
            run.hold({prefix: arrays._n_bytes})
            run.store.copy_to(f"{prefix}/arrays", arrays._file)
        except FileNotFoundError:
            return None
        arrays.magnitudes = index["magnitudes"]
        return arrays

    def keep(self, prefix: str) -> None:
        if self._n_bytes <= self._run.settings.cache_bytes / 4:
            self._run.hold({prefix: self._n_bytes})
            self._file.seek(0)
            self._run.store.put(f"{prefix}/arrays", self._file)
            index = {key: getattr(self, key) for key in ("n_rows", "widths", "dtype", "magnitudes")}
            self._run.store.put(f"{prefix}/index.json", json.dumps(index).encode())

    def write(self, layer: int, first_row: int, rows: NDArray[Any]) -> None:
        place = self._starts[layer] + first_row * self._row_bytes[layer]
        if os.pwrite(self._file.fileno(), rows.data, place) != rows.nbytes:
            raise OSError("The scratch disk is full")

    def blocks(self, layer: int) -> Iterator[NDArray[Any]]:
        step = max(BLOCK_BYTES // self._row_bytes[layer], 1)
        for first in range(0, self.n_rows, step):
            yield self.rows(layer, first, min(step, self.n_rows - first))

    def rows(self, layer: int, first: int, count: int) -> NDArray[Any]:
        size = self._row_bytes[layer]
        data = os.pread(self._file.fileno(), count * size, self._starts[layer] + first * size)
        return np.frombuffer(data, self.dtype).reshape(count, self.widths[layer])
