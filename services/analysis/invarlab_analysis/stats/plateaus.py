"""Ties that rounding has broken.

A unit that sees only a flat background gives many images one response, but for rounding. That
error follows the pixels nearby and an image's place in its batch, and so its class. A rank test
is blind to size, and would call it selectivity.
"""

import numba
import numpy as np

from invarlab_analysis.stats.arrays import Responses
from invarlab_analysis.stats.products import NETWORK_ERROR

# As shares of a layer's r.m.s. response. Single errors reach several times the typical one.
RESOLUTIONS = {precision: 8 * error for precision, error in NETWORK_ERROR.items()}
_SAMPLED_IMAGES = 256
_FEWEST_ON_A_PLATEAU = 3


def settled(responses: Responses, resolution: float) -> Responses:
    """(images, units), with every response that is within `resolution` of a plateau put on it.

    A plateau is a value that several of an even sample of images give. One too small to show in
    that sample is too small to move a test.
    """
    sample = responses[np.linspace(0, len(responses) - 1, _SAMPLED_IMAGES).astype(int)]
    sample = responses if len(responses) <= _SAMPLED_IMAGES else sample
    return _settled(responses, np.sort(np.ascontiguousarray(sample.T), axis=1), resolution)


@numba.njit(nogil=True, cache=True)
def _settled(responses: Responses, ranked: Responses, resolution: float) -> Responses:
    n_units, n = ranked.shape
    plateaus = np.full((n // _FEWEST_ON_A_PLATEAU + 1, n_units), np.nan, responses.dtype)
    counts = np.zeros(n_units, np.int64)
    for unit in range(n_units):
        values, first = ranked[unit], 0
        while first < n:
            end = first + 1
            while end < n and values[end] - values[first] <= 2 * resolution:
                end += 1
            if end - first >= _FEWEST_ON_A_PLATEAU:
                # A rectified unit rests at exactly 0, however many of its errors are positive.
                rests_at_zero = values[first] <= 0 <= values[end - 1]
                plateaus[counts[unit], unit] = 0 if rests_at_zero else values[(first + end) // 2]
                counts[unit] += 1
                first = end
            else:
                first += 1
    # Nearly all units have one plateau or none, so the lowest is settled for all of them at once.
    result, several = np.empty_like(responses), np.flatnonzero(counts > 1)
    for image, row in enumerate(responses):
        for unit in range(n_units):
            is_near = abs(row[unit] - plateaus[0, unit]) <= resolution
            result[image, unit] = plateaus[0, unit] if is_near else row[unit]
        for other in several:
            for plateau in plateaus[: counts[other], other]:
                if abs(row[other] - plateau) <= resolution:
                    result[image, other] = plateau
                    break
    return result
