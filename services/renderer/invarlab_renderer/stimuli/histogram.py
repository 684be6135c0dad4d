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


def match_covered(layer: NDArray[np.int16], mean: float, sd: float, seed: int) -> None:
    """H in place, for those pixels of a contiguous array that are not negative."""
    words = random_words(seed, layer.size)
    _match_covered(layer.reshape(-1), _share_up_to_level(mean, sd), words)


@functools.lru_cache(maxsize=16)
def _share_up_to_level(mean: float, sd: float) -> NDArray[np.float64]:
    """(256,) the probability that the truncated normal rounds to each level or a lower one."""
    edges = [0, *(level + 0.5 for level in range(255)), 255]
    erf = np.array([math.erf((edge - mean) / sd / math.sqrt(2)) for edge in edges])
    return np.asarray((erf[1:] - erf[0]) / (erf[-1] - erf[0]))


@njit(nogil=True, cache=True)
def _match_covered(
    pixels: NDArray[np.int16], share_up_to_level: NDArray[np.float64], words: NDArray[np.uint32]
) -> None:
    places, count = np.empty(pixels.size, np.uint32), np.uint64(0)
    for pixel in range(pixels.size):
        places[count] = pixel
        count += np.uint64(pixels[pixel] >= 0)
    levels, matched = np.empty(count, np.int16), np.empty(count, np.uint8)
    for index in range(len(levels)):
        levels[index] = pixels[places[index]]
    _match(levels, share_up_to_level, words, matched)
    for index in range(len(levels)):
        pixels[places[index]] = matched[index]


@njit(nogil=True, cache=True)
def _match(
    levels: NDArray[np.int16],
    share_up_to_level: NDArray[np.float64],
    words: NDArray[np.uint32],
    matched: NDArray[np.uint8],
) -> None:
    """Each pixel draws, without replacement, one of the quantiles at its level's ranks.

    That is one Fisher-Yates shuffle per level. Indices are unsigned so that Numba does not test
    them for wrapping.
    """
    if levels.size == 0:
        return
    lowest = highest = levels[0]
    for pixel in range(levels.size):
        lowest, highest = min(lowest, levels[pixel]), max(highest, levels[pixel])
    counts = np.zeros(highest - lowest + 1, np.uint32)
    still_to_draw = np.empty(levels.size, np.uint32)  # of the pixel's level, when its turn comes
    for from_end in range(levels.size):
        at = np.uint64(levels.size - 1 - from_end)
        level = np.uint64(levels[at] - lowest)
        counts[level] = still_to_draw[at] = counts[level] + 1

    first_ranks = np.cumsum(counts) - counts
    quantiles = _quantiles(share_up_to_level, levels.size)
    for pixel in range(levels.size):
        first = first_ranks[np.uint64(levels[pixel] - lowest)]
        left = np.uint64(still_to_draw[pixel])
        drawn = first + (words[pixel] * left >> np.uint64(32))
        matched[pixel] = quantiles[drawn]
        quantiles[drawn] = quantiles[first + left - np.uint64(1)]


@njit(nogil=True, cache=True)
def _quantiles(share_up_to_level: NDArray[np.float64], count: int) -> NDArray[np.uint8]:
    """Those at (rank + 1/2) / count, each rounded to the nearest grey level."""
    quantiles, start = np.empty(count, np.uint8), 0
    for level in range(256):
        stop = math.ceil(count * share_up_to_level[level] - 0.5)
        quantiles[start:stop] = level
        start = stop
    return quantiles
