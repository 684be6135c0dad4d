"""Kendall's tau-a between RDMs. One walk over the cells serves many samples of the stimuli."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, ratio
from invarlab_analysis.stats.cores import Cores
from invarlab_analysis.stats.rdms import MIN_PAIRS

_LANES = 64
Counts = NDArray[np.signedinteger[Any]]


def kendall_tau_a(
    rdms: Sequence[Floats], wanted: Mask, pairs: Indices, counts: Indices, cores: Cores
) -> Floats:
    """Concordant less discordant pairs of cells, over all pairs; a cell ties with its copies."""
    # The walk is bound by memory, so its sums are no wider than the whole weight needs.
    narrow = counts.sum(axis=1).max() ** 2 // 2 <= np.iinfo(np.int16).max
    padded = np.pad(counts, ((0, -len(counts) % _LANES), (0, 0)))
    padded = padded.astype(np.int16 if narrow else np.int32)
    lanes = np.ascontiguousarray(padded.reshape(-1, _LANES, counts.shape[1]).transpose(0, 2, 1))
    i, j = pairs

    def tied(keys: Indices, order: Indices) -> Floats:
        return _tied(lanes, keys[order], i[order], j[order])[: len(counts)]

    def ranked(rdm: Floats) -> tuple[Indices, Floats]:
        ranks = np.unique(rdm, return_inverse=True)[1]
        return ranks, tied(ranks, np.argsort(ranks))

    cells, tree_bytes = np.arange(len(i)), len(i) * _LANES * lanes.itemsize
    everything = tied(np.zeros_like(cells), cells)
    ranks, own_ties = zip(*cores.map(ranked, rdms, tree_bytes), strict=True)
    enough = np.array([np.count_nonzero(each[i] * each[j]) >= MIN_PAIRS for each in counts])
    all_pairs = enough * (everything - np.sqrt(everything)) / 2

    def score(places: Indices) -> Floats:
        one, other = places[0], len(wanted) + places[1]
        joint = ranks[one] * len(cells) + ranks[other]
        order = np.argsort(joint)
        untied = (everything - own_ties[one] - own_ties[other] + tied(joint, order)) / 2
        falling = ranks[other].max() + 1 - ranks[other][order]
        discordant = _discordant(lanes, falling, i[order], j[order])[: len(counts)]
        return ratio(untied - 2 * discordant, all_pairs)

    scores = np.full((len(counts), *wanted.shape), np.nan)
    scores[:, wanted] = np.transpose(list(cores.map(score, np.argwhere(wanted), tree_bytes)))
    return scores


@numba.njit(nogil=True, cache=True)
def _tied(lanes: Counts, keys: Indices, i: Indices, j: Indices) -> Floats:
    """For each sample, the sum over runs of equal keys of the run's squared weight."""
    sums, run = np.zeros((len(lanes), _LANES)), np.zeros(_LANES, np.int32)
    for block in range(len(lanes)):
        for cell in range(len(keys)):
            first, second = np.uint64(i[cell]), np.uint64(j[cell])
            for lane in range(_LANES):
                run[lane] += lanes[block, first, lane] * lanes[block, second, lane]
            if cell + 1 == len(keys) or keys[cell + 1] != keys[cell]:
                for lane in range(_LANES):
                    sums[block, lane] += float(run[lane]) * float(run[lane])
                    run[lane] = 0
    return sums.ravel()


@numba.njit(nogil=True, cache=True)
def _discordant(lanes: Counts, keys: Indices, i: Indices, j: Indices) -> Floats:
    """The weight of pairs whose earlier cell has the lower key (from 1), by a Fenwick tree."""
    sums, size = np.zeros((len(lanes), _LANES)), keys.max() + 1
    tree = np.empty((size, _LANES), lanes.dtype)
    weight, lower = np.empty(_LANES, lanes.dtype), np.empty(_LANES, lanes.dtype)
    for block in range(len(lanes)):
        tree[:] = 0
        for cell in range(len(keys)):
            first, second = np.uint64(i[cell]), np.uint64(j[cell])
            for lane in range(_LANES):
                weight[lane] = lanes[block, first, lane] * lanes[block, second, lane]
                lower[lane] = 0
            node = keys[cell] - 1
            while node > 0:
                for lane in range(_LANES):
                    lower[lane] += tree[np.uint64(node), lane]
                node &= node - 1
            for lane in range(_LANES):
                sums[block, lane] += float(weight[lane]) * float(lower[lane])
            node = keys[cell]
            while node < size:
                for lane in range(_LANES):
                    tree[np.uint64(node), lane] += weight[lane]
                node += node & -node
    return sums.ravel()
