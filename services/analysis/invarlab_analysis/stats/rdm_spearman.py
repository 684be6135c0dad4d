"""Spearman's rho between RDMs. Each is sorted once; a sample's ranks are sums of its weights."""

from collections.abc import Sequence

import numba
import numpy as np
from numpy.typing import NDArray

from invarlab_analysis.stats.arrays import Floats, Indices, Mask
from invarlab_analysis.stats.cores import Cores
from invarlab_analysis.stats.rdm_cosines import TILE, Inner, add_to, cosines
from invarlab_analysis.stats.rdms import MIN_PAIRS

Places = NDArray[np.uint32]
Stimuli = NDArray[np.uint16]
# Marks the last cell of a run of ties. No RDM that fits in memory has this many stimuli.
_LAST = np.uint16(1 << 15)


def spearman(
    rdms: Sequence[Floats], wanted: Mask, pairs: Indices, counts: Indices, cores: Cores
) -> Floats:
    # Each RDM's cells, as their two stimuli, by rising value.
    stimuli = np.ascontiguousarray(pairs.T, np.uint16)
    rising = np.empty((len(rdms), *stimuli.shape), np.uint16)
    runs = np.empty(rising.shape[:2], np.uint32)

    def sort(row: int) -> None:
        order = np.argsort(rdms[row])
        stimuli.take(order, axis=0, out=rising[row], mode="clip")
        _mark_runs(rdms[row].take(order), order, rising[row], runs[row])

    list(cores.map(sort, range(len(rdms)), 8 * len(stimuli)))
    return cosines(
        lambda counts: _rank_products(rising, runs, len(wanted), stimuli, counts),
        counts,
        runs.size,
        cores,
        runs.nbytes,
    )


@numba.njit(nogil=True, cache=True)
def _mark_runs(values: Floats, order: Indices, rising: Stimuli, runs: Places) -> None:
    """From the sorted values: which run of ties each cell is in, and where each run ends."""
    run = 0
    for place in range(len(values)):
        runs[order[place]] = run
        if place + 1 == len(values) or values[place + 1] != values[place]:
            rising[place, 1] |= _LAST
            run += 1


@numba.njit(nogil=True, cache=True, fastmath={"reassoc"})
def _rank_products(
    rising: Stimuli, runs: Places, split: int, stimuli: Stimuli, counts: Indices
) -> Inner:
    size, n_cells = runs.shape
    products, squares = np.zeros((len(counts), split, size - split)), np.zeros((len(counts), size))
    kept, roots = np.empty(n_cells, np.uint32), np.empty(n_cells)
    ranks, below = np.empty(runs.shape, np.int32), np.zeros(n_cells + 1, np.int32)
    room = np.empty(size * TILE)
    for sample, drawn in enumerate(counts):
        n_kept = 0
        for cell in range(n_cells):
            weight = drawn[stimuli[cell, 0]] * drawn[stimuli[cell, 1]]
            kept[n_kept], roots[n_kept] = cell, weight
            n_kept += weight > 0
        if n_kept < MIN_PAIRS:
            continue
        for place in range(n_kept):
            roots[place] = np.sqrt(roots[place])
        for row in range(size):
            _rank(rising[row], runs[row], drawn, kept[:n_kept], below, ranks[row])
        for start in range(0, n_kept, TILE):
            own_roots = roots[start : min(start + TILE, n_kept)]
            tile = room[: size * len(own_roots)].reshape((size, len(own_roots)))
            for row in range(size):
                own, vector, total = ranks[row, start:], tile[row], 0.0
                for place in range(len(own_roots)):
                    value = vector[place] = own[place] * own_roots[place]
                    total += value * value
                squares[sample, row] += total
            add_to(products[sample], np.dot(tile[:split], tile[split:].T))
    return products, squares


@numba.njit(nogil=True, cache=True)
def _rank(
    rising: Stimuli,
    runs: Places,
    drawn: Indices,
    kept: Places,
    below: NDArray[np.int32],
    ranks: NDArray[np.int32],
) -> None:
    """Twice a cell's centred mid-rank is the weight below its run of ties less that above."""
    through, total, run = below[1:], 0, np.uint64(0)
    for place in range(len(rising)):
        first, second = rising[place, 0], rising[place, 1]
        total += drawn[first] * drawn[np.uint16(second & ~_LAST)]
        through[run] = total
        run += np.uint64(second >= _LAST)
    for place in range(len(kept)):
        own = runs[kept[place]]
        ranks[place] = below[own] + through[own] - total
