"""Low-level statistics of a group of images, gathered one image at a time."""

import math
import statistics

import numpy as np
from numba import njit
from numpy.typing import NDArray
from PIL import Image


class PixelStatistics:
    def __init__(self, size: int) -> None:
        self._means: list[float] = []
        self._sds: list[float] = []
        self._sum_of_unit_images = np.zeros(size * size)

    def add(self, image: NDArray[np.uint8]) -> None:
        if image.ndim == 3:
            image = np.asarray(Image.fromarray(image).convert("L"))
        mean, sd = _add_unit_image(image.ravel(), self._sum_of_unit_images)
        self._means.append(mean)
        self._sds.append(sd)

    @property
    def luminance(self) -> float:
        return statistics.fmean(self._means)

    @property
    def contrast(self) -> float:
        return statistics.fmean(self._sds)

    @property
    def correlation(self) -> float | None:
        """The mean Pearson correlation over pairs of images; None for one image or a flat one.

        For n centred images z of length 1, |sum z|^2 is n plus the sum over ordered pairs.
        """
        count = len(self._sds)
        if count < 2 or min(self._sds) == 0:
            return None
        return (float(np.square(self._sum_of_unit_images).sum()) - count) / (count * (count - 1))


@njit(nogil=True, cache=True)
def _add_unit_image(pixels: NDArray[np.uint8], total: NDArray[np.float64]) -> tuple[float, float]:
    """Adds the (n,) pixels, centred and scaled to length 1; returns their mean and s.d."""
    count = pixels.size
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
    return mean, length / math.sqrt(count - 1)
