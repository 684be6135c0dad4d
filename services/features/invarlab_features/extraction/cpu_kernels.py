"""Loops for one image on the CPU. Maps are (row, column, channel), and NaN is passed on."""

import numpy as np
from numba import njit

from invarlab_features.engine.cpu_kernels import kernel
from invarlab_features.engine.interface import Floats

# Units in one loop: whole positions, and enough of them to repay starting it.
RUN = 512

# The compiler may reorder sums, but it does so in the same way for every image.
summing_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


@kernel
def finish_units(
    units: Floats, affine: Floats, addend: Floats, low: float, high: float, results: Floats
) -> None:
    """Scale and shift by channel, add, and clamp. An empty `affine` or `addend` is left out."""
    n_channels = max(affine.shape[1], 1)
    length = -(-RUN // n_channels) * n_channels
    # The compiler would not vectorise a loop whose input is its output, so `run` is between them.
    scale, shift, run = (
        np.ones(length, np.float32),
        np.zeros(length, np.float32),
        np.empty(length, np.float32),
    )
    for start in range(0, length, n_channels):
        scales, shifts = scale[start:], shift[start:]
        for channel in range(affine.shape[1]):
            scales[channel], shifts[channel] = affine[0, channel], affine[1, channel]
    floor, ceiling = np.float32(low), np.float32(high)
    for start in range(0, len(units), length):
        given, added = units[start : start + length], addend[start : start + length]
        result = results[start : start + length]
        for unit in range(len(given)):
            run[unit] = given[unit] * scale[unit] + shift[unit]
        for unit in range(len(added)):
            run[unit] += added[unit]
        for unit in range(len(given)):
            raised = floor if run[unit] < floor else run[unit]
            result[unit] = ceiling if raised > ceiling else raised


@kernel
def max_pool(maps: Floats, window: int, stride: int, pad: int, pooled: Floats) -> None:
    height, width, n_channels = maps.shape
    over_rows = np.empty((width, n_channels), np.float32)
    for y in range(len(pooled)):
        top = y * stride - pad
        over_rows[:] = pooled[y] = -np.inf
        for row in range(max(top, 0), min(top + window, height)):
            _raise_to(maps[row].reshape(-1), over_rows.reshape(-1))
        for x in range(pooled.shape[1]):
            left = x * stride - pad
            for column in range(max(left, 0), min(left + window, width)):
                _raise_to(over_rows[column], pooled[y, x])


@kernel
def _raise_to(units: Floats, largest: Floats) -> None:
    for place in range(len(units)):
        largest[place] = np.maximum(units[place], largest[place])


@kernel
def padded_rows(maps: Floats, top: int, padded: Floats) -> None:
    """The rows from `top` on, one column to the right, with zeros wherever the maps end."""
    for y in range(len(padded)):
        line = padded[y].reshape(-1)
        start = stop = 0
        if 0 <= top + y < len(maps):
            row = maps[top + y].reshape(-1)
            start, stop = maps.shape[2], maps.shape[2] + len(row)
            inside = line[start:stop]
            for unit in range(len(row)):
                inside[unit] = row[unit]
        line[:start] = 0
        line[stop:] = 0


@summing_kernel
def multiply_rows(weights: Floats, vectors: Floats, sums: Floats) -> None:
    """sums += vectors @ weights.T, reading each weight from memory once for all the vectors."""
    last = len(weights) - 1
    for first in range(0, len(weights), 4):
        a, b = weights[first], weights[min(first + 1, last)]
        c, d = weights[min(first + 2, last)], weights[min(first + 3, last)]
        for image in range(len(vectors)):
            vector = vectors[image]
            sum_a = sum_b = sum_c = sum_d = np.float32(0)
            for unit in range(len(vector)):
                sum_a += a[unit] * vector[unit]
                sum_b += b[unit] * vector[unit]
                sum_c += c[unit] * vector[unit]
                sum_d += d[unit] * vector[unit]
            for row, total in enumerate((sum_a, sum_b, sum_c, sum_d)):
                if first + row <= last:
                    sums[image, first + row] += total
