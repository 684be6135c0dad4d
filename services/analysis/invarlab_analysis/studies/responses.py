"""Responses on disk. They arrive by image, and are read back by unit in bounded blocks."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, TypeVar

import numpy as np

from invarlab_analysis.stats.arrays import Responses
from invarlab_analysis.stats.plateaus import settled
from invarlab_core.store import Store

BLOCK_VALUES = 4_000_000
_VALUE_BYTES = 4
# Each holds a block and its temporaries, so this bounds a step's memory.
_MOST_THREADS = 8

Result = TypeVar("Result")


@dataclass
class ResponseMatrix:
    """An (images, units) float32 array, stored as consecutive (images, some units) blocks."""

    store: Store
    prefix: str
    n_images: int
    n_units: int
    threads: int = 1
    resolution: float = 0
    """Differences below it are rounding, and must not break ties."""
    _scratch: IO[bytes] | None = None

    @property
    def n_bytes(self) -> int:
        return _VALUE_BYTES * self.n_images * self.n_units

    @property
    def is_at_hand(self) -> bool:
        if self._scratch or not self.n_bytes:
            return True
        return sum(self.store.sizes(self._folder).values()) == self.n_bytes

    def blocks(self) -> Iterator[tuple[slice, Responses]]:
        """Each block's units and responses. No units make one empty block."""
        return ((units, self._block(units)) for units in self._unit_slices())

    def map(self, function: Callable[[slice, Responses], Result]) -> list[Result]:
        """The function of each of `blocks`, in order. Several run at once."""
        return self._for_each(lambda units: function(units, self._block(units)))

    def columns(self, wanted: slice) -> Responses:
        """The responses of consecutive units, whichever blocks they lie in."""
        if wanted.start == wanted.stop:
            return self._block(wanted)
        return np.hstack(
            [
                self._block(units)[
                    :, max(wanted.start - units.start, 0) : wanted.stop - units.start
                ]
                for units in self._unit_slices()
                if units.start < wanted.stop and wanted.start < units.stop
            ]
        )

    def begin(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch

    def spill(self, first_image: int, responses: Responses) -> None:
        """Write some images' responses, to all units, to their places in the scratch file."""
        assert self._scratch
        for units in self._unit_slices():
            block = np.ascontiguousarray(responses[:, units])
            place = self.n_images * units.start + first_image * block.shape[1]
            if os.pwrite(self._scratch.fileno(), block.data, _VALUE_BYTES * place) != block.nbytes:
                raise OSError("The scratch disk is full")

    def keep(self) -> None:
        """Move the scratch file into the cache."""
        self._for_each(lambda units: self.store.put(self._key(units), self._read(units)))
        self.close()

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()
            self._scratch = None

    def _for_each(self, function: Callable[[slice], Result]) -> list[Result]:
        with ThreadPoolExecutor(min(self.threads, _MOST_THREADS)) as pool:
            return list(pool.map(function, self._unit_slices()))

    def _block(self, units: slice) -> Responses:
        width = units.stop - units.start
        data = self._read(units) if width else b""
        block = np.frombuffer(data, np.float32).reshape(self.n_images, width)
        return settled(block, self.resolution) if self.resolution else block

    def _read(self, units: slice) -> bytes | memoryview:
        if not self._scratch:
            return self.store.get(self._key(units))
        start, stop = (_VALUE_BYTES * self.n_images * at for at in (units.start, units.stop))
        return os.pread(self._scratch.fileno(), stop - start, start)

    def _key(self, units: slice) -> str:
        return f"{self._folder}/{units.start}.f32"

    @property
    def _folder(self) -> str:
        return f"{self.prefix}/blocks-of-{self._width}"

    @property
    def _width(self) -> int:
        return max(BLOCK_VALUES // self.n_images, 16)

    def _unit_slices(self) -> list[slice]:
        starts = range(0, max(self.n_units, 1), self._width)
        return [slice(start, min(start + self._width, self.n_units)) for start in starts]
