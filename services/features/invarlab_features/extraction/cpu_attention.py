"""Attention without a mask on the CPU. PyTorch's goes through MKL, which is slow on AMD.

Queries lie along the vector registers, so that a softmax needs no sum across one.
"""

import math

import numpy as np
from numba import njit

from invarlab_features.engine.cpu_kernels import kernel
from invarlab_features.engine.cpu_vectors import WIDE_LANES, multiply_any
from invarlab_features.engine.interface import Floats

# Below this a weight is under 1e-26 of the largest, and going on would make denormal numbers.
LEAST_EXPONENT = np.float32(-60)
# Adding it rounds to an integer, which is then in the sum's low bits.
ROUNDER = np.float32(3 << 22)
LOG2_E, LN_2_LEADING = np.float32(1 / math.log(2)), np.float32(355 / 512)
LN_2_REMAINDER = np.float32(math.log(2) - 355 / 512)
SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(7, -1, -1))


@kernel
def attend(queries: Floats, keys: Floats, values: Floats, scale: float, out: Floats) -> None:
    """All are (head, token, feature)."""
    n_keys, n_features = keys.shape[1:]
    block = np.zeros((n_features, WIDE_LANES), np.float32)
    weights = np.empty((n_keys, WIDE_LANES), np.float32)
    sums = np.empty_like(block)
    by_key = np.empty((n_keys, n_features), np.float32)
    by_feature = np.empty((n_features, n_keys), np.float32)
    for head in range(len(queries)):
        for key in range(n_keys):
            for feature in range(n_features):
                by_key[key, feature] = keys[head, key, feature]
                by_feature[feature, key] = values[head, key, feature]
        for first in range(0, queries.shape[1], WIDE_LANES):
            count = min(WIDE_LANES, queries.shape[1] - first)
            for query in range(count):
                for feature in range(n_features):
                    block[feature, query] = queries[head, first + query, feature] * scale
            multiply_any(by_key, block, weights)
            totals = _exponentiate(weights)
            multiply_any(by_feature, weights, sums)
            for query in range(count):
                share = np.float32(1) / totals[query]
                for feature in range(n_features):
                    out[head, first + query, feature] = sums[feature, query] * share


@kernel
def _exponentiate(scores: Floats) -> Floats:
    """Each becomes exp(score - its column's largest). Returns the columns' sums."""
    n_keys, n_queries = scores.shape
    largest, totals = scores[0].copy(), np.zeros(n_queries, np.float32)
    for key in range(n_keys):
        for query in range(n_queries):
            score = scores[key, query]
            largest[query] = score if score > largest[query] else largest[query]
    for key in range(n_keys):
        for query in range(n_queries):
            weight = _exp(scores[key, query] - largest[query])
            scores[key, query] = weight
            totals[query] += weight
    return totals


@njit(nogil=True, cache=True, fastmath={"contract"})
def _exp(x: np.float32) -> np.float32:
    """As 2^n exp(r), in operations that vectorise. NaN is passed on."""
    x = LEAST_EXPONENT if x < LEAST_EXPONENT else x
    rounded = np.float32(x * LOG2_E + ROUNDER)
    n = rounded - ROUNDER
    r, series = x - n * LN_2_LEADING - n * LN_2_REMAINDER, np.float32(0)
    for coefficient in SERIES:
        series = series * r + coefficient
    return series * np.int32((rounded.view(np.int32) + 127) << 23).view(np.float32)
