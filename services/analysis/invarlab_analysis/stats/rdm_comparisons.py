"""How alike RDMs are, in many samples of the stimuli at once.

A sample is a count for each stimulus. The cell of stimuli i and j then weighs count i × count j, so
no RDM is rebuilt or sorted again, and no stimulus meets its own copy.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, ratio
from invarlab_analysis.stats.rdm_kendall import kendall_tau_a
from invarlab_analysis.stats.rdms import MIN_PAIRS, varies

BLOCK_VALUES = 1 << 24
Places = NDArray[np.int32]


@dataclass(frozen=True)
class _Sample:
    counts: Indices
    weights: Places
    """Of all cells."""
    kept: Indices
    """The cells that weigh something."""
    pairs: Indices
    """(2, all cells): their stimuli."""


Embedding = Callable[[_Sample], Floats]
"""(RDMs, dimensions) vectors whose cosines are the comparison."""


def compare_rdms(
    comparison: str,
    first: Floats,
    second: Floats,
    counts: Indices,
    wanted: Mask | None = None,
    keep_going: Callable[[], None] = lambda: None,
) -> Floats:
    """(samples, a, b) scores from (a, cells) and (b, cells) RDMs and (samples, stimuli) counts.

    Each score leaves out the cells that either of its RDMs lacks. It is NaN if what is left is
    too little or constant, and may be if (a, b) `wanted` does not ask for it.
    """
    scores = np.full((len(counts), len(first), len(second)), np.nan)
    wanted = np.ones(scores.shape[1:], bool) if wanted is None else wanted
    pairs = np.array(np.triu_indices(counts.shape[1], 1))
    column_groups = list(_alike_in_missing_cells(second))
    for rows in _alike_in_missing_cells(first):
        for columns in column_groups:
            cells = np.flatnonzero(~np.isnan(first[rows[0]] + second[columns[0]]))
            if len(cells) < MIN_PAIRS or not wanted[np.ix_(rows, columns)].any():
                continue
            both = np.vstack([first[np.ix_(rows, cells)], second[np.ix_(columns, cells)]])
            usable = varies(both)
            block = np.ix_(rows[usable[: len(rows)]], columns[usable[len(rows) :]])
            if wanted[block].any():
                both = both if usable.all() else both[usable]
                scores[:, block[0], block[1]] = _COMPARISONS[comparison](
                    both, wanted[block], pairs[:, cells], counts, keep_going
                )
    return np.asarray(np.clip(scores, -1, 1, out=scores))


def _alike_in_missing_cells(rdms: Floats) -> Iterator[Indices]:
    groups: dict[bytes, list[int]] = {}
    for place, rdm in enumerate(rdms):
        groups.setdefault(np.packbits(np.isnan(rdm)).tobytes(), []).append(place)
    size = max(BLOCK_VALUES // max(rdms.shape[1], 1), 1)
    for places in groups.values():
        yield from (np.array(places[at : at + size]) for at in range(0, len(places), size))


def _cosines(
    prepare: Callable[[Floats], Embedding],
    rdms: Floats,
    wanted: Mask,
    pairs: Indices,
    counts: Indices,
    keep_going: Callable[[], None],
) -> Floats:
    embed, split = prepare(rdms), len(wanted)
    scores = np.full((len(counts), *wanted.shape), np.nan)
    for place, drawn in enumerate(counts):
        keep_going()
        weights = (drawn[pairs[0]] * drawn[pairs[1]]).astype(np.int32)
        kept = np.flatnonzero(weights)
        if len(kept) >= MIN_PAIRS:
            vectors = embed(_Sample(drawn, weights, kept, pairs))
            lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
            products = vectors[:split] @ vectors[split:].T
            scores[place] = ratio(products, lengths[:split, None] * lengths[split:])
    return scores


def _centred(rdms: Floats) -> Embedding:
    return lambda sample: _centre(rdms, sample.weights, sample.kept)


@numba.njit(nogil=True, cache=True, fastmath={"reassoc"})
def _centre(rdms: Floats, weights: Places, kept: Indices) -> Floats:
    vectors = np.empty((len(rdms), len(kept)))
    shares, roots = weights[kept] / weights.sum(), np.sqrt(weights[kept].astype(np.float64))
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


def _ranked(rdms: Floats) -> Embedding:
    orders, starts, ends = np.empty((3, *rdms.shape), np.uint32)
    for rdm, order, start, end in zip(rdms, orders, starts, ends, strict=True):
        order[:] = np.argsort(rdm)
        rising = rdm[order]
        start[order] = np.searchsorted(rising, rising, "left")
        end[order] = np.searchsorted(rising, rising, "right")
    return lambda sample: _rank(orders, starts, ends, sample.weights, sample.kept)


@numba.njit(nogil=True, cache=True)
def _rank(orders: Places, starts: Places, ends: Places, weights: Places, kept: Indices) -> Floats:
    """A cell's centred mid-rank is half of the weight below its run of ties less that above."""
    vectors = np.empty((len(orders), len(kept)))
    below, roots = np.zeros(len(weights) + 1, np.int32), np.sqrt(weights[kept].astype(np.float64))
    for row in range(len(orders)):
        order, start, end, vector, total = orders[row], starts[row], ends[row], vectors[row], 0
        after = below[1:]
        for place in range(len(order)):
            total += weights[order[place]]
            after[place] = total
        for place in range(len(kept)):
            cell = np.uint64(kept[place])
            vector[place] = (below[start[cell]] + below[end[cell]] - total) * roots[place]
    return vectors


def _whitened(rdms: Floats) -> Embedding:
    """Cells that share a stimulus covary as V = 2 I + E E', where E marks each cell's stimuli
    (Diedrichsen et al. 2021). d' inv(V) d is what a ridge regression of d on E leaves."""

    def embed(sample: _Sample) -> Floats:
        drawn = np.flatnonzero(sample.counts)
        i, j = np.searchsorted(drawn, sample.pairs[:, sample.kept]).astype(np.uint32)
        weights = sample.weights[sample.kept].astype(float)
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


_COMPARISONS: dict[str, Callable[[Floats, Mask, Indices, Indices, Callable[[], None]], Floats]] = {
    "pearson": partial(_cosines, _centred),
    "spearman": partial(_cosines, _ranked),
    "kendall_tau_a": kendall_tau_a,
    "whitened_cosine": partial(_cosines, _whitened),
    # Linear CKA is the whitened cosine of squared Euclidean distances.
    "cka": partial(_cosines, _whitened),
}
