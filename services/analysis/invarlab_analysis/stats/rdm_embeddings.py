"""RDMs as vectors whose cosines are a comparison, in one sample of the stimuli."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from invarlab_analysis.stats.arrays import Floats, Indices

Places = NDArray[np.unsignedinteger[Any]]


@dataclass(frozen=True)
class Sample:
    counts: Indices
    kept: Indices
    """The cells that weigh something."""
    weights: Indices
    """Of those cells."""


Embedding = Callable[[Sample], Floats]
"""Gives (RDMs, dimensions). It is made from (RDMs, cells) and the (2, cells) stimuli of each."""


def centred(rdms: Floats, _pairs: Indices) -> Embedding:
    return lambda sample: _centre(rdms, sample.weights, sample.kept)


@numba.njit(nogil=True, cache=True, fastmath={"reassoc"})
def _centre(rdms: Floats, weights: Indices, kept: Indices) -> Floats:
    vectors = np.empty((len(rdms), len(kept)))
    shares, roots = weights / weights.sum(), np.sqrt(weights)
    for row in range(len(rdms)):
        rdm, vector, mean = rdms[row], vectors[row], 0.0
        for place in range(len(kept)):
            # From one of its own cells, so that a constant sample is exactly 0.
            vector[place] = rdm[np.uint64(kept[place])] - rdm[kept[0]]
        for place in range(len(kept)):
            mean += shares[place] * vector[place]
        for place in range(len(kept)):
            vector[place] = (vector[place] - mean) * roots[place]
    return vectors


def ranked(rdms: Floats, pairs: Indices) -> Embedding:
    starts, ends = np.empty((2, *rdms.shape), np.uint32)
    rising, narrow = np.empty((len(rdms), *pairs.shape), np.uint16), pairs.astype(np.uint16)
    for row, rdm in enumerate(rdms):
        order = np.argsort(rdm)
        rising[row] = narrow.take(order, axis=1)
        _mark_ties(rdm[order], order, starts[row], ends[row])
    return lambda sample: _rank(rising, starts, ends, sample.counts, sample.weights, sample.kept)


@numba.njit(nogil=True, cache=True)
def _mark_ties(values: Floats, order: Indices, starts: Places, ends: Places) -> None:
    """Where in the sorted values each cell's run of ties starts and ends."""
    start = 0
    for end in range(1, len(values) + 1):
        if end == len(values) or values[end] != values[start]:
            for place in range(start, end):
                starts[order[place]], ends[order[place]] = start, end
            start = end


@numba.njit(nogil=True, cache=True)
def _rank(
    rising: Places, starts: Places, ends: Places, counts: Indices, weights: Indices, kept: Indices
) -> Floats:
    """A cell's centred mid-rank is half of the weight below its run of ties less that above."""
    vectors, roots = np.empty((len(rising), len(kept))), np.sqrt(weights)
    below = np.zeros(rising.shape[2] + 1, np.int32)
    for row in range(len(rising)):
        first, second, after, total = rising[row, 0], rising[row, 1], below[1:], 0
        for place in range(len(first)):
            total += counts[first[place]] * counts[second[place]]
            after[place] = total
        start, end, vector = starts[row], ends[row], vectors[row]
        for place in range(len(kept)):
            cell = np.uint64(kept[place])
            vector[place] = (below[start[cell]] + below[end[cell]] - total) * roots[place]
    return vectors


def whitened(rdms: Floats, pairs: Indices) -> Embedding:
    """Cells that share a stimulus covary as V = 2 I + E E', where E marks each cell's stimuli
    (Diedrichsen et al. 2021). d' inv(V) d is what a ridge regression of d on E leaves."""

    def embed(sample: Sample) -> Floats:
        drawn = np.flatnonzero(sample.counts)
        places = (np.cumsum(sample.counts > 0) - 1).astype(np.uint32)
        i, j = places[pairs[0, sample.kept]], places[pairs[1, sample.kept]]
        weights = sample.weights.astype(float)
        ridge = (2 * sample.counts[drawn]).astype(float)
        normal = np.zeros((len(drawn), len(drawn)))
        normal[i, j] = normal[j, i] = weights
        normal[np.diag_indices(len(drawn))] = normal.sum(axis=1) + ridge
        cells = rdms.take(sample.kept, axis=1)
        sums = _sums_by_stimulus(cells, weights, i, j, len(drawn))
        factor = linalg.cho_factor(normal, check_finite=False)
        effects = linalg.cho_solve(factor, sums.T, check_finite=False).T
        return _left_over(cells, np.ascontiguousarray(effects), np.sqrt(weights), ridge, i, j)

    return embed


@numba.njit(nogil=True, cache=True)
def _sums_by_stimulus(cells: Floats, weights: Floats, i: Places, j: Places, n: int) -> Floats:
    sums = np.zeros((len(cells), n))
    for place in range(len(weights)):
        for row in range(len(cells)):
            value = weights[place] * cells[row, place]
            sums[row, i[place]] += value
            sums[row, j[place]] += value
    return sums


@numba.njit(nogil=True, cache=True)
def _left_over(
    cells: Floats, effects: Floats, roots: Floats, ridge: Floats, i: Places, j: Places
) -> Floats:
    vectors = np.empty((len(cells), len(roots) + len(ridge)))
    for row in range(len(cells)):
        rdm, effect, vector = cells[row], effects[row], vectors[row]
        for place in range(len(roots)):
            vector[place] = (rdm[place] - effect[i[place]] - effect[j[place]]) * roots[place]
        for place in range(len(ridge)):
            vector[len(roots) + place] = effect[place] * np.sqrt(ridge[place])
    return vectors
