"""What the comparisons that are cosines share."""

from collections.abc import Callable

import numba
import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices
from invarlab_analysis.stats.cores import Cores

# Cells are multiplied this many at a time, so that they stay in the processor's cache.
TILE = 512
_PIECE_VALUES = 1 << 22
_FEWEST_SAMPLES = 8

Inner = tuple[Floats, Floats]
"""(samples, a, b) inner products, and (samples, a + b) squared lengths; 0 where undefined."""


def cosines(
    inner: Callable[[Indices], Inner], counts: Indices, n_values: int, cores: Cores, bytes_each: int
) -> Floats:
    """`inner` takes a few samples' counts, and reads `n_values` for each."""

    def of_piece(start: int) -> Floats:
        products, squares = inner(counts[start : start + size])
        lengths, split = np.sqrt(np.where(squares > 0, squares, np.nan)), products.shape[1]
        products /= lengths[:, :split, None] * lengths[:, None, split:]
        return products

    size = max(_PIECE_VALUES // n_values, _FEWEST_SAMPLES)
    return np.concatenate(list(cores.map(of_piece, range(0, len(counts), size), bytes_each)))


@numba.njit(nogil=True, cache=True)
def add_to(total: Floats, more: Floats) -> None:
    """Numba takes seconds to compile `total += more`."""
    for row in range(len(total)):
        for column in range(total.shape[1]):
            total[row, column] += more[row, column]
