"""What stored images hold: each one's object measures, and low-level statistics of groups."""

import math
import statistics
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from PIL import Image

from invarlab_core.shards import OBJECT_MEASURES, Shard
from invarlab_renderer.stimuli.contact_sheet import thumbnail
from invarlab_renderer.stimuli.sharding import StoredRecords

Row = dict[str, Any]

_COPIED_IMAGES = 16


@dataclass(frozen=True)
class Measured:
    images: list[Row]
    groups: list[Row]
    thumbnails: dict[int, NDArray[np.uint8]]


def measure_images(
    records: StoredRecords,
    start: int,
    ids: Sequence[str],
    groups: NDArray[np.int64],
    shown: Container[int],
) -> Measured:
    """Of the images from `start` on. Each has a group, numbered from 0; `shown` are places in
    `ids`."""
    size = len(records.get(start, ids[0])["pixels"])
    statistics_of = [_PixelStatistics(size) for _ in range(groups.max() + 1)]
    images, thumbnails = [], {}
    for part, run in records.runs(start, ids):
        images += _object_measures(run)
        pixels = run["pixels"]
        for place, image in enumerate(pixels, part.start):
            if place in shown:
                thumbnails[place] = thumbnail(image)
        # A group at a time, so that its sum stays in the processor's cache.
        for group in np.unique(groups[part]):
            rows = np.flatnonzero(groups[part] == group)
            for first in range(0, len(rows), _COPIED_IMAGES):
                statistics_of[group].add(pixels[rows[first : first + _COPIED_IMAGES]])
    calibration = [
        _calibration([images[place] for place in np.flatnonzero(groups == group)], each)
        for group, each in enumerate(statistics_of)
    ]
    return Measured(images, calibration, thumbnails)


def _object_measures(run: Shard) -> list[Row]:
    names = [name for name in ("treatment", *OBJECT_MEASURES) if name in (run.dtype.names or ())]
    rows = [dict(zip(names, values, strict=True)) for values in run[names].tolist()]
    nowhere = {"object_x": None, "object_y": None}
    return [row if row["object_area"] else row | nowhere for row in rows]


class _PixelStatistics:
    def __init__(self, size: int) -> None:
        self.means: list[float] = []
        self.sds: list[float] = []
        self._sum_of_unit_images = np.zeros(size * size)

    def add(self, images: NDArray[np.uint8]) -> None:
        """(n, size, size) in grey, or (n, size, size, 3)."""
        count, size = images.shape[:2]
        if images.ndim == 4:
            images = np.asarray(Image.fromarray(images.reshape(-1, size, 3)).convert("L"))
        means, sds = _add_unit_images(images.reshape(count, -1), self._sum_of_unit_images).tolist()
        self.means += means
        self.sds += sds

    @property
    def correlation(self) -> float | None:
        """The mean Pearson correlation over pairs of images; None for one image or a flat one.

        For n centred images z of length 1, |sum z|^2 is n plus the sum over ordered pairs.
        """
        count = len(self.sds)
        if count < 2 or min(self.sds) == 0:
            return None
        return (float(np.square(self._sum_of_unit_images).sum()) - count) / (count * (count - 1))


def _calibration(rows: list[Row], pixels: _PixelStatistics) -> Row:
    def mean(measure: str) -> float | None:
        values = [row[measure] for row in rows if row[measure] is not None]
        return statistics.fmean(values) if values else None

    return {
        "n_images": len(rows),
        "luminance": statistics.fmean(pixels.means),
        "contrast": statistics.fmean(pixels.sds),
        **{measure: mean(measure) for measure in OBJECT_MEASURES},
        "pixel_correlation": pixels.correlation,
    }


@njit(nogil=True, cache=True)
def _add_unit_images(images: NDArray[np.uint8], total: NDArray[np.float64]) -> NDArray[np.float64]:
    """Adds each row of pixels, centred and scaled to length 1; returns their means and s.d.s."""
    count = images.shape[1]
    moments = np.empty((2, len(images)))
    for number, pixels in enumerate(images):
        levels = squares = np.int64(0)
        for index in range(count):
            level = np.int64(pixels[index])
            levels += level
            squares += level * level
        mean = float(levels / count)
        length = math.sqrt((count * squares - levels * levels) / count)
        if length > 0:
            scale = 1 / length
            for index in range(count):
                total[index] += (pixels[index] - mean) * scale
        moments[0, number], moments[1, number] = mean, length / math.sqrt(count - 1)
    return moments
