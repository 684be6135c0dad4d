"""The control that asks how much invariance the images have on their own."""

import numba
import numpy as np
from numpy.typing import NDArray

from invarlab_analysis.stats.arrays import Floats, Indices, ratio
from invarlab_analysis.stats.effective_range import Curves

Images = NDArray[np.uint8]


def paired_correlations(images: Images, partners: Images, pairs: Indices) -> Floats:
    """(n, k): Pearson's r of each of n images with the k partners that pairs (n, k) names."""
    # Sums of 8-bit products are exact, so no order of addition can change them.
    size, flat = images[0].size, partners.reshape(len(partners), -1)
    sums = [_sums(image.ravel(), flat, chosen) for image, chosen in zip(images, pairs, strict=True)]
    x, xx, y, yy, xy = np.moveaxis(np.array(sums, float), 2, 0)
    return ratio(size * xy - x * y, np.sqrt((size * xx - x * x) * (size * yy - y * y)))


def pixel_curves(correlations: Floats, target: int) -> Curves:
    """From correlations (classes, levels, n) with the target's front views.

    At each level the reference is the other class whose mean correlation is highest.
    """
    others = np.delete(correlations, target, axis=0)
    best = others.mean(axis=2).argmax(axis=0)
    return Curves(correlations[target], others[best, np.arange(len(best))])


@numba.njit(nogil=True, cache=True)
def _sums(image: Images, partners: Images, chosen: Indices) -> Indices:
    """(k, 5): the sums of x, x^2, y, y^2 and xy."""
    sums = np.zeros((len(chosen), 5), np.int64)
    # 2^15 products fit 32 bits, which are several times faster than 64.
    for start in range(0, len(image), 1 << 15):
        xs = image[start : start + (1 << 15)]
        for at, partner in enumerate(chosen):
            ys = partners[partner, start : start + (1 << 15)]
            sum_x = sum_xx = sum_y = sum_yy = sum_xy = np.int32(0)
            for pixel in range(len(xs)):
                x, y = np.int32(xs[pixel]), np.int32(ys[pixel])
                sum_x, sum_xx = np.int32(sum_x + x), np.int32(sum_xx + x * x)
                sum_y, sum_yy = np.int32(sum_y + y), np.int32(sum_yy + y * y)
                sum_xy = np.int32(sum_xy + x * y)
            for kind, total in enumerate((sum_x, sum_xx, sum_y, sum_yy, sum_xy)):
                sums[at, kind] += total
    return sums
