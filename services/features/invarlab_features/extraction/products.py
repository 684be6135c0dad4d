"""Inner products among n responses, summed over ranges of units.

The matrix is that of n deviations, their reference and a pattern of ones. The reference is the mean
pattern, so the deviations of nearly equal responses keep their digits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numba import njit
from numba.typed import List

from invarlab_features.engine.interface import Doubles, Floats

# Products are summed in float32 over this many units, and in float64 from there on.
BLOCK_UNITS = 2048
# For sums along the units only: a deviation is one subtraction, which cannot be reordered.
summing_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


@dataclass(frozen=True)
class Noise:
    """A unit varies only by rounding if its s.d. is under `floor`, or `share` of its size."""

    floor: float
    share: float

    @classmethod
    def of(cls, layer_size: float, precision: str) -> "Noise":
        """Sums are rounded in proportion to the layer's root mean square, not to their result."""
        summed = 128 * torch.finfo(torch.float32).eps
        return cls(summed * layer_size, max(summed, 2 * torch.finfo(getattr(torch, precision)).eps))


@dataclass(frozen=True, eq=False)
class Sums:
    matrix: Doubles
    # Of one response on average, before centring and after any scaling.
    squared_length: float


def products(batches: Sequence[torch.Tensor], noise: Noise | None = None) -> Sums:
    """From (batch, unit) float32 tensors with contiguous rows. With `noise`, z-score the units."""
    if noise or batches[0].is_cuda:
        return _double_products(torch.cat(list(batches)), noise)
    rows = List([row for batch in batches for row in batch.numpy()])
    n, n_units = len(rows), batches[0].shape[1]
    matrix, gram = np.zeros((n + 2, n + 2)), np.empty((n, n), np.float32)
    deviations = np.empty((n, BLOCK_UNITS), np.float32)
    for first in range(0, n_units, BLOCK_UNITS):
        if n_units - first < BLOCK_UNITS:
            deviations = np.empty((n, n_units - first), np.float32)
        scale = _centre(rows, first, deviations, matrix)
        if not math.isfinite(scale):
            return Sums(np.full_like(matrix, np.nan), math.nan)
        _add_scaled(np.matmul(deviations, deviations.T, out=gram), scale**2, matrix)
    matrix[n:, :n], matrix[-1, -2] = matrix[:n, n:].T, matrix[-2, -1]
    squared_length = matrix[n, n] + np.mean(matrix.diagonal()[:n] + 2 * matrix[:n, n])
    return Sums(matrix, float(squared_length))


def _double_products(values: torch.Tensor, noise: Noise | None) -> Sums:
    n, n_units = values.shape
    # Many small products, since a GPU spreads one long thin product badly.
    n_blocks = -(-n_units // BLOCK_UNITS) if values.is_cuda and n < 256 else 1
    vectors = values.new_zeros((n + 2, -(-n_units // n_blocks) * n_blocks), dtype=torch.float64)
    deviations, reference = vectors[:n].narrow(1, 0, n_units).copy_(values), vectors[n, :n_units]
    # Not `mean`, which may multiply by 1 / n and so miss the value that all images share.
    mean = deviations.sum(0).div_(values.new_full((1,), n, dtype=torch.float64))
    deviations.sub_(mean)
    variance = torch.linalg.vector_norm(deviations, dim=0).square_().div_(n)
    squares = variance + mean**2
    if noise:
        still = variance <= (noise.share**2 * squares).clamp_min(noise.floor**2)
        gain = variance.rsqrt().masked_fill_(still, 0)
        deviations.mul_(gain)
        squares *= gain**2
    else:
        reference.copy_(mean)
    vectors[-1, :n_units] = 1
    blocks = vectors.view(n + 2, n_blocks, -1).transpose(0, 1)
    if values.is_cuda:
        return Sums((blocks @ blocks.mT).sum(0).cpu().numpy(), float(squares.sum()))
    return Sums(vectors.numpy() @ vectors.numpy().T, float(squares.sum()))


@summing_kernel
def _centre(rows: Sequence[Floats], first: int, deviations: Floats, matrix: Doubles) -> float:
    """Fill `deviations`, and add the products with the reference and the ones to `matrix`.

    Returns the power of two by which the deviations were divided, so that their squares fit.
    """
    n, width = deviations.shape
    total = np.zeros(width)
    for image in range(n):
        row = rows[image][first : first + width]
        for unit in range(width):
            total[unit] += row[unit]
    reference = (total / n).astype(np.float32)
    exact = reference.astype(np.float64)
    for unit in range(width):
        matrix[n, n] += exact[unit] * exact[unit]
        matrix[n, n + 1] += exact[unit]
    matrix[n + 1, n + 1] += width
    largest = 0.0
    for image in range(n):
        row, deviation = rows[image][first : first + width], deviations[image]
        with_reference = with_ones = squares = 0.0
        for unit in range(width):
            deviation[unit] = row[unit] - reference[unit]
            wide = np.float64(deviation[unit])
            with_reference += wide * exact[unit]
            with_ones += wide
            squares += wide * wide
        matrix[image, n] += with_reference
        matrix[image, n + 1] += with_ones
        largest += squares
    if not math.isfinite(largest):
        return math.nan
    if largest == 0 or 1e-6 < largest < 1e30:
        return 1.0
    scale = 2.0 ** math.floor(math.log2(largest) / 2)
    for image in range(n):
        for unit in range(width):
            deviations[image, unit] *= 1 / scale
    return scale


@summing_kernel
def _add_scaled(gram: Floats, scale: float, matrix: Doubles) -> None:
    for row in range(len(gram)):
        for column in range(len(gram)):
            matrix[row, column] += gram[row, column] * scale
