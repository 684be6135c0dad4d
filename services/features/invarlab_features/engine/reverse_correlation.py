"""One step of reverse correlation (Cheon, Baek & Paik 2022), from responses already measured."""

import numpy as np
from numba import njit

from invarlab_features.engine.interface import Doubles, Indices
from invarlab_features.engine.probes import WHITE, Probes, lay_out


def update(image: Doubles, responses: Doubles, probes: Probes, gain: float) -> Doubles:
    """clip(P + gain (sum w_j I_j / sum w_j - P)) with w_j = r_j - min r, or P if every w_j is 0.

    `responses` is (sign, row, column). The bracket is the weighted mean of I_j - P, which is zero
    outside probe j's square.
    """
    weights = responses - responses.min()
    if not weights.any():
        return image.copy()
    spots = lay_out(probes, len(image))
    shift = _sum_changes(image, spots.starts, spots.values, weights / weights.sum())
    return np.clip(image + gain * shift, 0, WHITE)


@njit(nogil=True, cache=True)
def _sum_changes(image: Doubles, starts: Indices, spots: Doubles, weights: Doubles) -> Doubles:
    total = np.zeros_like(image)
    width = spots.shape[-1]
    for row, top in enumerate(starts):
        for column, left in enumerate(starts):
            up, down = weights[0, row, column], weights[1, row, column]
            for y in range(width):
                spot = spots[row, column, y]
                pixels, line = image[top + y, left:], total[top + y, left:]
                for x in range(width):
                    line[x] += up * min(spot[x], WHITE - pixels[x]) - down * min(spot[x], pixels[x])
    return total
