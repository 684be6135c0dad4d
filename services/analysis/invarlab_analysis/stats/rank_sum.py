"""The Mann-Whitney rank-sum test, for many pairs of samples at once."""

from typing import Any, Literal

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from invarlab_analysis.stats.arrays import Floats, ratio

Samples = NDArray[np.floating[Any]]


def rank_sum(first: Samples, second: Samples, tail: Literal["two-sided", "greater"]) -> Floats:
    """p for each row of first (tests, m) against the same row of second (tests, n).

    Asymptotic, with tie and continuity corrections (Mann & Whitney 1947). Where all values tie,
    p is 1; where a row holds a NaN, p is NaN.
    """
    m, n = first.shape[1], second.shape[1]
    first, second = np.sort(first, axis=1), np.sort(second, axis=1)
    u, ties = _u_and_ties(first, second)
    excess = u - m * n / 2
    variance = m * n / 12 * np.maximum(m + n + 1 - ties / ((m + n) * (m + n - 1)), 0)
    z = ratio((np.abs(excess) if tail == "two-sided" else excess) - 0.5, np.sqrt(variance))
    p = np.minimum((2 if tail == "two-sided" else 1) * ndtr(-z), 1)
    return np.where(variance == 0, 1.0, p)


@numba.njit(nogil=True, cache=True)
def _u_and_ties(firsts: Samples, seconds: Samples) -> tuple[Floats, Floats]:
    """Of sorted rows: the first sample's U, and the sum of t^3 - t over runs of t equal values."""
    m, n = firsts.shape[1], seconds.shape[1]
    us, tie_sums = np.full(len(firsts), np.nan), np.full(len(firsts), np.nan)
    for test in range(len(firsts)):
        first, second = firsts[test], seconds[test]
        if np.isnan(first[-1]) or np.isnan(second[-1]):
            continue
        i = j = 0
        u = ties = 0.0
        while i < m or j < n:
            value = first[i] if j == n or (i < m and first[i] <= second[j]) else second[j]
            i_before, j_before = i, j
            while i < m and first[i] == value:
                i += 1
            while j < n and second[j] == value:
                j += 1
            u += (i - i_before) * (j_before + j) / 2
            run = float(i - i_before + j - j_before)
            ties += run * run * run - run
        us[test], tie_sums[test] = u, ties
    return us, tie_sums
