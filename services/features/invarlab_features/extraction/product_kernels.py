"""The loops behind `products`. They add to the upper triangle of its (n + 2, n + 2) matrix."""

import math
from collections.abc import Sequence

import numpy as np

from invarlab_features.engine.interface import Doubles, Floats
from invarlab_features.extraction.cpu_kernels import summing_kernel

# Products are summed in float32 over this many units, and in float64 from there on.
BLOCK_UNITS = 2048


@summing_kernel
def centre(
    rows: Sequence[Floats], first: int, deviations: Floats, matrix: Doubles
) -> tuple[int, float]:
    """Fill `deviations` for one block, and add all products with the reference and the ones.

    Returns the block's width, and the power of two by which the deviations were divided so that
    their squares fit float32.
    """
    n, width = len(rows), min(BLOCK_UNITS, len(rows[0]) - first)
    total = np.zeros(width)
    for image in range(n):
        row = rows[image][first : first + width]
        for unit in range(width):
            total[unit] += row[unit]
    reference = (total / n).astype(np.float32)
    exact = reference.astype(np.float64)
    matrix[n, n] += np.sum(exact * exact)
    matrix[n, n + 1] += np.sum(exact)
    matrix[n + 1, n + 1] += width
    squares = 0.0
    for image in range(n):
        row, deviation = rows[image][first : first + width], deviations[image]
        with_reference = with_ones = 0.0
        for unit in range(width):
            deviation[unit] = row[unit] - reference[unit]
            wide = np.float64(deviation[unit])
            with_reference += wide * exact[unit]
            with_ones += wide
            squares += wide * wide
        matrix[image, n] += with_reference
        matrix[image, n + 1] += with_ones
    if squares == 0 or 1e-6 < squares < 1e30 or not math.isfinite(squares):
        return width, 1.0
    scale = 2.0 ** math.floor(math.log2(squares) / 2)
    for image in range(n):
        for unit in range(width):
            deviations[image, unit] *= 1 / scale
    return width, scale


@summing_kernel
def add_scaled(gram: Floats, scale: float, matrix: Doubles) -> None:
    n = len(matrix) - 2
    for row in range(n):
        products, totals = gram[row, row:n], matrix[row, row:n]
        for column in range(n - row):
            totals[column] += products[column] * scale**2


@summing_kernel
def add_few(rows: Sequence[Floats], deviations: Floats, matrix: Doubles) -> None:
    """Every block, centred and multiplied while it is in the cache."""
    gram = np.empty((len(deviations), len(deviations)), np.float32)
    for first in range(0, len(rows[0]), BLOCK_UNITS):
        width, scale = centre(rows, first, deviations, matrix)
        for top in range(0, len(deviations), 4):
            for left in range(top, len(deviations), 4):
                _four_by_four(deviations, top, left, width, gram)
        add_scaled(gram, scale, matrix)


@summing_kernel
def _four_by_four(rows: Floats, top: int, left: int, width: int, gram: Floats) -> None:
    """Sixteen sums in named variables, which is what the compiler keeps in vector registers."""
    aw = ax = ay = az = bw = bx = by = bz = cw = cx = cy = cz = dw = dx = dy = dz = np.float32(0)
    for unit in range(width):
        a, b, c, d = rows[top, unit], rows[top + 1, unit], rows[top + 2, unit], rows[top + 3, unit]
        w, x = rows[left, unit], rows[left + 1, unit]
        y, z = rows[left + 2, unit], rows[left + 3, unit]
        aw, ax, ay, az = aw + a * w, ax + a * x, ay + a * y, az + a * z
        bw, bx, by, bz = bw + b * w, bx + b * x, by + b * y, bz + b * z
        cw, cx, cy, cz = cw + c * w, cx + c * x, cy + c * y, cz + c * z
        dw, dx, dy, dz = dw + d * w, dx + d * x, dy + d * y, dz + d * z
    for place, total in enumerate((aw, ax, ay, az, bw, bx, by, bz, cw, cx, cy, cz, dw, dx, dy, dz)):
        gram[top + place // 4, left + place % 4] = total
