"""Rules out, under many permutations at once, the units that cannot be selective."""

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from invarlab_analysis.stats.arrays import Indices, Mask, Responses

_TILE = 64
# Permutations go through the test in sets of a fixed size, which fill whole vector registers.
_LANES = 24


def candidates(responses: Responses, intact: Indices, permutations: Indices, alpha: float) -> Mask:
    """(units, permutations): whether the two best classes differ, as any selection requires."""
    count, n_classes, n = permutations.shape
    if n_classes < 2 or not count:
        return np.ones((responses.shape[1], count), bool)
    filled = np.resize(permutations, (-(-count // _LANES) * _LANES, n_classes, n))
    classes = np.empty((len(filled), n_classes * n), np.float32)
    classes[np.arange(len(filled))[:, None, None], filled] = np.arange(n_classes)[:, None]
    classes = np.ascontiguousarray(classes.reshape(-1, _LANES, n_classes * n).swapaxes(1, 2))
    rows, passed = intact.ravel(), [np.zeros((0, count), bool)]
    # A little lenient, since the screen counts in single precision.
    least_z = -0.98 * ndtri(alpha / 2)
    for start in range(0, responses.shape[1], _TILE):
        tile = np.ascontiguousarray(responses[rows, start : start + _TILE], np.float32)
        keys = _sort_keys(tile)
        keys.sort(axis=1)
        best = np.zeros((len(keys), 2, len(filled)), np.float32)
        best[..., :count] = _best_two(tile, permutations)
        sets = zip(classes, np.split(best, len(classes), axis=2), strict=True)
        passed.append(np.hstack([_differ(keys, *each, 2 * n, least_z) for each in sets])[:, :count])
    return np.concatenate(passed)


@numba.njit(nogil=True, cache=True)
def _sort_keys(tile: Responses) -> Indices:
    """(units, images) integers in the values' order, each with its image in its low half.

    NumPy sorts these several times faster than it finds the order of the values.
    """
    bits = tile.view(np.int32)
    keys = np.empty(tile.shape[::-1], np.int64)
    for unit in range(tile.shape[1]):
        for image in range(len(tile)):
            value = np.int64(bits[image, unit])
            keys[unit, image] = ((value if value >= 0 else -(value & 0x7FFFFFFF)) << 32) + image
    return keys


@numba.njit(nogil=True, cache=True)
def _best_two(tile: Responses, permutations: Indices) -> NDArray[np.float32]:
    """(units, 2, permutations): the classes with the largest mean and the next."""
    count, n_classes, _ = permutations.shape
    width = tile.shape[1]
    # An offset would use up the sums' digits.
    shifted = tile - tile[0]
    best = np.zeros((width, 2, count), np.float32)
    sums = np.empty((n_classes, width), np.float32)
    for place in range(count):
        sums[:] = 0
        for group in range(n_classes):
            members, total = permutations[place, group], sums[group]
            fours = len(members) // 4 * 4
            for at in range(0, fours, 4):
                a, b = shifted[members[at]], shifted[members[at + 1]]
                c, d = shifted[members[at + 2]], shifted[members[at + 3]]
                for unit in range(width):
                    total[unit] += (a[unit] + b[unit]) + (c[unit] + d[unit])
            for image in members[fours:]:
                for unit in range(width):
                    total[unit] += shifted[image, unit]
        for unit in range(width):
            first, second = (0, 1) if sums[0, unit] >= sums[1, unit] else (1, 0)
            for group in range(2, n_classes):
                if sums[group, unit] > sums[first, unit]:
                    first, second = group, first
                elif sums[group, unit] > sums[second, unit]:
                    second = group
            best[unit, 0, place], best[unit, 1, place] = first, second
    return best


@numba.njit(nogil=True, cache=True)
def _differ(
    keys: Indices,
    classes: NDArray[np.float32],
    best: NDArray[np.float32],
    total: int,
    least_z: float,
) -> Mask:
    """The rank-sum test of each unit's best two classes, under some permutations in one pass."""
    passed = np.zeros((len(keys), _LANES), np.bool_)
    # `lead` counts the first class's values so far less the second's, and `seen` both together.
    excess, lead, seen, run_lead, run_seen, ties, first, second = np.empty((8, _LANES), np.float32)
    zero, one = np.float32(0), np.float32(1)
    for unit in range(len(keys)):
        order = keys[unit]
        first[:], second[:] = best[unit, 0], best[unit, 1]
        excess[:] = lead[:] = seen[:] = run_lead[:] = run_seen[:] = ties[:] = 0
        in_run, at = False, len(order) - 1
        # From the top, down to the lowest value. For a rectified unit that is half of them.
        while order[at] >> 32 > order[0] >> 32:
            image, goes_on = (
                np.uint64(order[at] & 0xFFFFFFFF),
                order[at - 1] >> 32 == order[at] >> 32,
            )
            at -= 1
            if not (in_run or goes_on):
                for k in range(_LANES):
                    sign = _sign(classes[image, k], first[k], second[k])
                    excess[k] += sign * seen[k] - abs(sign) * lead[k]
                    ties[k] += abs(sign) * seen[k] * (seen[k] + one)
                    lead[k] += sign
                    seen[k] += abs(sign)
                continue
            for k in range(_LANES):
                sign = _sign(classes[image, k], first[k], second[k])
                run_lead[k] += sign
                run_seen[k] += abs(sign)
            in_run = goes_on
            if not goes_on:
                for k in range(_LANES):
                    excess[k] += run_lead[k] * seen[k] - run_seen[k] * lead[k]
                    # Summed so, the tie correction loses nothing when nearly all values tie.
                    ties[k] += seen[k] * run_seen[k] * (seen[k] + run_seen[k])
                    lead[k] += run_lead[k]
                    seen[k] += run_seen[k]
                    run_lead[k] = run_seen[k] = zero
        for k in range(_LANES):
            # The lowest run holds all that the two classes have left.
            above = np.float64(seen[k])
            variance = total * (ties[k] + above * (total - above) * total) / (16 * (total - 1))
            distance = abs(excess[k] - total * np.float64(lead[k])) / 4
            passed[unit, k] = distance - 0.5 > least_z * np.sqrt(variance)
    return passed


@numba.njit(inline="always")
def _sign(group: np.float32, first: np.float32, second: np.float32) -> np.float32:
    return np.float32(group == first) - np.float32(group == second)
