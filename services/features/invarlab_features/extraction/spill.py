"""Responses that wait in a scratch file until every image has been seen."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import IO

import numpy as np

from invarlab_core.errors import InputError
from invarlab_features.engine.interface import Floats

# More would save passes through the network, but crowd out the scratch folder's other users.
SPILL_BYTES = 16 << 30


def passes(
    sizes: Sequence[int], names: Sequence[str], scratch: Path | None, limit: int
) -> list[range]:
    """Consecutive read-outs, whose `sizes` in bytes fit the disk together."""
    free = shutil.disk_usage(scratch or tempfile.gettempdir()).free
    largest, name = max(zip(sizes, names, strict=True))
    if largest > min(limit, 0.9 * free):
        bound = (
            f"INVARLAB_MAX_RESPONSE_BYTES is {limit:,}"
            if largest > limit
            else f"the folder INVARLAB_SCRATCH has {free:,} free"
        )
        raise InputError(
            f"Comparing the images at {name} needs {largest:,} bytes of scratch space, but "
            f"{bound}. Pool or project the layer, or use fewer images.",
            "layers",
        )
    room, starts, used = min(SPILL_BYTES, limit, free // 3), [0], 0
    for place, size in enumerate(sizes):
        if used and used + size > room:
            starts.append(place)
            used = 0
        used += size
    return list(map(range, starts, [*starts[1:], len(sizes)]))


class Spill:
    """One (image, unit) float32 array for each width. Threads may write and read at once.

    The file is not mapped, so its pages never count as this process's memory.
    """

    def __init__(self, file: IO[bytes], n_images: int, widths: Sequence[int]) -> None:
        self._file, self._n_images, self._widths = file.fileno(), n_images, widths
        self._starts = list(accumulate((n_images * width for width in widths), initial=0))

    def write(self, place: int, first_image: int, values: Floats) -> None:
        data, offset = values.reshape(-1).view(np.uint8), self._offset(place, first_image, 0)
        while len(data):
            written = os.pwrite(self._file, data.data, offset)
            data, offset = data[written:], offset + written

    def read(self, place: int, start: int, stop: int) -> Floats:
        values = np.empty((self._n_images, stop - start), np.float32)
        for image, row in enumerate(values):
            if os.preadv(self._file, [row.data], self._offset(place, image, start)) != row.nbytes:
                raise OSError("the scratch file is shorter than what was written to it")
        return values

    def _offset(self, place: int, image: int, unit: int) -> int:
        return 4 * (self._starts[place] + image * self._widths[place] + unit)
