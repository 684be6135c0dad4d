"""Responses in the cache. They arrive by image, and are read back by unit in bounded blocks."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from invarlab_analysis.stats.arrays import Responses
from invarlab_core.store import Store

BLOCK_VALUES = 4_000_000
_VALUE_BYTES = 4


@dataclass(frozen=True)
class ResponseMatrix:
    """An (images, units) float32 array, stored as consecutive (images, some units) blocks."""

    store: Store
    prefix: str
    n_images: int
    n_units: int

    @property
    def n_bytes(self) -> int:
        return _VALUE_BYTES * self.n_images * self.n_units

    @property
    def is_stored(self) -> bool:
        return self.n_bytes == 0 or self.store.size(self._key) == self.n_bytes

    def blocks(self) -> Iterator[tuple[slice, Responses]]:
        """Each block's units and responses. No units make one empty block."""
        for units in self._unit_slices():
            width = units.stop - units.start
            column_bytes = _VALUE_BYTES * self.n_images
            data = (
                self.store.get_range(self._key, column_bytes * units.start, column_bytes * width)
                if width
                else b""
            )
            yield units, np.frombuffer(data, np.float32).reshape(self.n_images, width)

    def spill(self, scratch: IO[bytes], first_image: int, responses: Responses) -> None:
        """Write some images' responses, to all units, to their places in a scratch file."""
        for units in self._unit_slices():
            block = np.ascontiguousarray(responses[:, units])
            place = self.n_images * units.start + first_image * block.shape[1]
            if os.pwrite(scratch.fileno(), block.data, _VALUE_BYTES * place) != block.nbytes:
                raise OSError("The scratch disk is full")

    def keep(self, scratch: IO[bytes]) -> None:
        self.store.put(self._key, scratch)

    @property
    def _key(self) -> str:
        return f"{self.prefix}/blocks-of-{self._width}.f32"

    @property
    def _width(self) -> int:
        return max(BLOCK_VALUES // self.n_images, 16)

    def _unit_slices(self) -> list[slice]:
        starts = range(0, max(self.n_units, 1), self._width)
        return [slice(start, min(start + self._width, self.n_units)) for start in starts]
