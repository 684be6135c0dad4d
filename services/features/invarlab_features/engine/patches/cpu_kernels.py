"""The loops around a block's matrix products. Changes are (probe, row, column, channel).

A place's two probes are neighbours, and `tops` and `lefts` give each place's corner in the map.
"""

from typing import cast

import numpy as np
from numba import njit

from invarlab_features.engine.architecture import LRN_SCALE
from invarlab_features.engine.cpu_kernels import kernel, normalise_and_pool
from invarlab_features.engine.cpu_vectors import multiply_any
from invarlab_features.engine.interface import Doubles, Floats, Indices

# Typed as the kernels use it; a plain 0.0 would widen their arithmetic to float64.
ZERO = cast(float, np.float32(0))

# Sums over channels may be reordered to vectorise. The order is fixed when compiling.
summing_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


@kernel
def transform(down: Floats, across: Floats, source: Floats, half: Floats, target: Floats) -> None:
    """target[probe] = down @ source[probe] @ across.T, for each channel."""
    for probe in range(len(source)):
        for x in range(source.shape[2]):
            multiply_any(down, source[probe, :, x], half[:, x])
        for y in range(len(down)):
            multiply_any(across, half[y], target[probe, y])


@kernel
def _rectified(before: float, change: float) -> float:
    """relu(before + change) - relu(before), without rounding `change` to the digits of `before`."""
    return max(change + min(before, ZERO), -max(before, ZERO))


@kernel
def rectify(changes: Floats, tops: Indices, lefts: Indices, sums: Floats) -> None:
    """Turn changes in sums into changes in responses, which are 0 outside the map."""
    for probe, y, x in np.ndindex(changes.shape[:3]):
        row, column, change = tops[probe // 2] + y, lefts[probe // 2] + x, changes[probe, y, x]
        if 0 <= row < len(sums) and 0 <= column < len(sums):
            before = sums[row, column]
            for c in range(len(change)):
                change[c] = _rectified(before[c], change[c])
        else:
            change[:] = 0


@kernel
def pool(
    changes: Floats,
    corners: tuple[Indices, Indices],
    sums: Floats,
    pooled_changes: Floats,
    pooled_corners: tuple[Indices, Indices],
    pooled: Floats,
) -> None:
    """From changes in `sums` to changes in the map `pooled`, which has windows of its own."""
    n_probes, height, width, n_channels = pooled_changes.shape
    frame = np.empty((1, 2 * height + 1, 2 * width + 1, n_channels), np.float32)
    for probe in range(n_probes):
        place = probe // 2
        top, left = pooled_corners[0][place], pooled_corners[1][place]
        inset = corners[0][place] - 2 * top, corners[1][place] - 2 * left
        _respond(sums, (2 * top, 2 * left), changes[probe], inset, frame[0])
        normalise_and_pool(frame, LRN_SCALE, pooled_changes[probe : probe + 1], 0)
        for y, x in np.ndindex(height, width):
            after, before = pooled_changes[probe, y, x], pooled[top + y, left + x]
            for c in range(n_channels):
                after[c] -= before[c]


@kernel
def _respond(
    sums: Floats, corner: tuple[int, int], change: Floats, inset: tuple[int, int], frame: Floats
) -> None:
    """The responses in a frame at `corner` of the map, with `change` added at `inset` in it."""
    height, width, n_channels = change.shape
    for i, j in np.ndindex(frame.shape[:2]):
        before, after = sums[corner[0] + i, corner[1] + j], frame[i, j]
        y, x = i - inset[0], j - inset[1]
        if 0 <= y < height and 0 <= x < width:
            added = change[y, x]
            for c in range(n_channels):
                after[c] = max(before[c] + added[c], ZERO)
        else:
            for c in range(n_channels):
                after[c] = max(before[c], ZERO)


@summing_kernel
def sum_counted(changes: Floats, tops: Indices, lefts: Indices, counts: Floats) -> Doubles:
    """Each probe's changes in response, summed as often as each unit is chosen."""
    totals = np.zeros(len(changes))
    for probe, y, x in np.ndindex(changes.shape[:3]):
        row, column = tops[probe // 2] + y, lefts[probe // 2] + x
        if 0 <= row < len(counts) and 0 <= column < len(counts):
            totals[probe] += _dot(changes[probe, y, x], counts[row, column])
    return totals


@summing_kernel
def sum_units(
    changes: Floats, tops: Indices, lefts: Indices, corners: Indices, filters: Floats, sums: Floats
) -> Doubles:
    """From changes in a stage's input to each probe's change in a few units' summed response.

    Each unit has a (row, column, channel) filter, and `corners` says where in the input it starts.
    """
    n_probes, height, width, _ = changes.shape
    _, taps, _, n_inputs = filters.shape
    totals = np.zeros(n_probes)
    for probe, unit in np.ndindex(n_probes, len(sums)):
        top, left = corners[unit, 0] - tops[probe // 2], corners[unit, 1] - lefts[probe // 2]
        first = corners[unit, 2]
        change = ZERO
        for y in range(max(top, 0), min(top + taps, height)):
            for x in range(max(left, 0), min(left + taps, width)):
                inputs = changes[probe, y, x, first : first + n_inputs]
                change += _dot(inputs, filters[unit, y - top, x - left])
        totals[probe] += _rectified(float(sums[unit]), change)
    return totals


@summing_kernel
def _dot(a: Floats, b: Floats) -> float:
    total = ZERO
    for c in range(len(a)):
        total += a[c] * b[c]
    return total
