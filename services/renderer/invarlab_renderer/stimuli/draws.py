"""Random numbers that depend only on a seed and a counter, in any release of NumPy.

The generator is SplitMix64 (Steele, Lea & Flood 2014). Numba's cache does not notice when a kernel
in another file changes, so kernels take these numbers as an array instead of calling in here.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray


def random_words(seed: int, count: int) -> NDArray[np.uint32]:
    """(count,) independent uniform 32-bit integers, from a 64-bit seed."""
    pairs = np.empty((count + 1) // 2, np.uint64)
    _split_mix(np.uint64(seed), pairs)
    return pairs.view(np.uint32)[:count]


# It keeps the GIL, since handing that over would take longer than the work.
@njit(cache=True)
def _split_mix(seed: np.uint64, out: NDArray[np.uint64]) -> None:
    for index in range(out.size):
        bits = seed + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        out[index] = bits ^ (bits >> np.uint64(31))
