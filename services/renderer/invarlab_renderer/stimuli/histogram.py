"""H(x; s): give pixels, in rank order, the quantiles of a normal truncated to [0, 255]."""

import functools
import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from invarlab_renderer.stimuli.draws import random_words


def match_histogram(
    levels: NDArray[np.int16], mean: float, sd: float, seed: int
) -> NDArray[np.uint8]:
    """H for (n,) integer levels. Every order of tied pixels is equally likely."""
    matched = np.empty(levels.size, np.uint8)
    _match(levels, _share_up_to_level(mean, sd), random_words(seed, levels.size), matched)
    return matched


@functools.lru_cache(maxsize=16)
def _share_up_to_level(mean: float, sd: float) -> NDArray[np.float64]:
    """(256,) the probability that the truncated normal rounds to each level or a lower one."""
    edges = [0, *(level + 0.5 for level in range(255)), 255]
    erf = np.array([math.erf((edge - mean) / sd / math.sqrt(2)) for edge in edges])
    return np.asarray((erf[1:] - erf[0]) / (erf[-1] - erf[0]))


@njit(nogil=True, cache=True)
def _match(
    levels: NDArray[np.int16],
    share_up_to_level: NDArray[np.float64],
    words: NDArray[np.uint32],
    matched: NDArray[np.uint8],
) -> None:
    """One call for all the steps, since threads queue for the GIL after each."""
    if levels.size == 0:
        return
    lowest = highest = levels[0]
    for pixel in range(levels.size):
        lowest, highest = min(lowest, levels[pixel]), max(highest, levels[pixel])
    quantiles = np.empty(levels.size, np.uint8)
    _fill_quantiles(share_up_to_level, quantiles)
    ranks = np.zeros((highest - lowest + 1, 2), np.uint32)
    _deal(levels, int(lowest), ranks, quantiles, words, matched)


@njit(nogil=True, cache=True)
def _fill_quantiles(share_up_to_level: NDArray[np.float64], quantiles: NDArray[np.uint8]) -> None:
    """The quantiles at (rank + 1/2) / count, each rounded to the nearest grey level."""
    start = 0
    for level in range(256):
        stop = math.ceil(quantiles.size * share_up_to_level[level] - 0.5)
        quantiles[start:stop] = level
        start = stop


@njit(nogil=True, cache=True)
def _deal(
    levels: NDArray[np.int16],
    lowest: int,
    ranks: NDArray[np.uint32],
    quantiles: NDArray[np.uint8],
    words: NDArray[np.uint32],
    matched: NDArray[np.uint8],
) -> None:
    """Each pixel draws, without replacement, one of the quantiles at its level's ranks.

    That is one Fisher-Yates shuffle per level. A row of `ranks` holds the level's first rank and
    how many are left. Indices are unsigned so that Numba does not test them for wrapping.
    """
    for pixel in range(levels.size):
        ranks[np.uint64(levels[pixel] - lowest), 1] += 1
    for above in range(1, len(ranks)):
        ranks[above, 0] = ranks[above - 1, 0] + ranks[above - 1, 1]

    for pixel in range(levels.size):
        level = np.uint64(levels[pixel] - lowest)
        first, left = np.uint64(ranks[level, 0]), np.uint64(ranks[level, 1])
        drawn = first + (words[pixel] * left >> np.uint64(32))
        left -= np.uint64(1)
        matched[pixel] = quantiles[drawn]
        quantiles[drawn] = quantiles[first + left]
        ranks[level, 1] = left
