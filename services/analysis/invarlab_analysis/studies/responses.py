"""Responses on disk. They arrive by image, and are read back by unit in bounded blocks."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, TypeVar

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, Responses
from invarlab_analysis.stats.cores import ONE_CORE, Cores
from invarlab_analysis.stats.gram import centred_gram
from invarlab_analysis.stats.plateaus import settled
from invarlab_core.store import Store

BLOCK_VALUES = 4_000_000
_VALUE_BYTES = 4
# For a block, and what a statistic makes of it on the way.
_WORKING_BYTES = 8 * _VALUE_BYTES * BLOCK_VALUES

Result = TypeVar("Result")


@dataclass
class ResponseMatrix:
    """An (images, units) float32 array, stored as consecutive (images, some units) blocks."""

    store: Store
    prefix: str
    n_images: int
    n_units: int
    cores: Cores = ONE_CORE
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

    def map(self, function: Callable[[slice, Responses], Result]) -> list[Result]:
        """The function of each block's units and responses. No units make one empty block."""
        return self._for_each(lambda units: function(units, self._block(units)))

    def gram(self, rows: Indices, used: Mask | None = None) -> Floats:
        """`centred_gram` of these images, over the `used` units or all."""

        def of_block(units: slice) -> Floats:
            block = self._block(units)
            chosen = block if used is None else block.compress(used[units], axis=1)
            return centred_gram([chosen[rows.ravel()]])

        n_bytes = _WORKING_BYTES + 2 * 8 * rows.size**2
        return np.asarray(sum(self.cores.map(of_block, self._unit_slices(), n_bytes)))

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
        return list(self.cores.map(function, self._unit_slices(), _WORKING_BYTES))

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
