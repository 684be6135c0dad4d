"""Inner products among n responses, summed over ranges of units.

The matrix is that of n deviations, their reference and a pattern of ones. The reference is the mean
pattern, so the deviations of nearly equal responses keep their digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numba.typed import List

from invarlab_features.engine.interface import Doubles
from invarlab_features.extraction.product_kernels import BLOCK_UNITS, add_few, add_scaled, centre

# Up to here a library spends more on arranging the deviations than on multiplying them.
FEW_IMAGES = 96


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
    # Only its upper triangle counts.
    matrix: Doubles
    # Of one response on average, before centring and after any scaling.
    squared_length: float


def products(batches: Sequence[torch.Tensor], noise: Noise | None = None) -> Sums:
    """From (batch, unit) float32 tensors with contiguous rows. With `noise`, z-score the units."""
    if noise or batches[0].is_cuda:
        return _double_products(torch.cat(list(batches)), noise)
    rows = List([row for batch in batches for row in batch.numpy()])
    n, n_units = len(rows), batches[0].shape[1]
    matrix = np.zeros((n + 2, n + 2))
    # Spare rows complete the last four, and spare columns keep rows apart in the cache.
    deviations = torch.zeros(-(-n // 4) * 4, BLOCK_UNITS + 16).numpy()
    if n <= FEW_IMAGES:
        add_few(rows, deviations, matrix)
    else:
        gram = np.empty((n, n), np.float32)
        for first in range(0, n_units, BLOCK_UNITS):
            width, scale = centre(rows, first, deviations, matrix)
            with np.errstate(all="ignore"):
                np.matmul(deviations[:n, :width], deviations[:n, :width].T, out=gram)
            add_scaled(gram, scale, matrix)
    squared_length = matrix[n, n] + np.mean(matrix.diagonal()[:n])
    return Sums(matrix, float(squared_length))


def _double_products(values: torch.Tensor, noise: Noise | None) -> Sums:
    n, n_units = values.shape
    # Many small products, since a GPU spreads one long thin product badly.
    n_blocks = -(-n_units // BLOCK_UNITS) if n < 256 else 1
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
    # NumPy's library is the faster on AMD, and it computes only one triangle.
    return Sums((blocks.numpy() @ blocks.numpy().mT).sum(0), float(squares.sum()))
