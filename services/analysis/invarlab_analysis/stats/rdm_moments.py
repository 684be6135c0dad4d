"""Pearson's r and the whitened cosine between RDMs. Both correct the cells' weighted products."""

from collections.abc import Sequence

import numba
import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Mask
from invarlab_analysis.stats.cores import Cores
from invarlab_analysis.stats.rdm_cosines import TILE, Inner, add_to, cosines
from invarlab_analysis.stats.rdms import MIN_PAIRS

_MEDIAN_OF = 1000
_CONSTANT = 1e-11


def pearson(
    rdms: Sequence[Floats], wanted: Mask, pairs: Indices, counts: Indices, cores: Cores
) -> Floats:
    values, split = np.array(rdms), len(wanted)
    # From a typical cell, so that the squares keep the digits of the variance.
    values -= np.median(values[:, :: values.shape[1] // _MEDIAN_OF + 1], axis=1, keepdims=True)

    def less_means(counts: Indices) -> Inner:
        products, squares, by_stimulus, weights = _moments(values, split, pairs, counts)
        sums = by_stimulus.sum(axis=1) / (2 * np.sqrt(np.maximum(weights, 1)))[:, None]
        products -= sums[:, :split, None] * sums[:, None, split:]
        spread = squares - sums**2
        return products, np.where(spread > _CONSTANT * squares, spread, 0)

    return cosines(less_means, counts, values.size, cores, 8 * TILE * len(values))


def whitened_cosine(
    rdms: Sequence[Floats], wanted: Mask, pairs: Indices, counts: Indices, cores: Cores
) -> Floats:
    """Cells that share a stimulus covary as V = 2 I + E E', where E marks each cell's stimuli
    (Diedrichsen et al. 2021). d' inv(V) d is what a ridge regression of d on E leaves."""
    values, split = np.array(rdms), len(wanted)
    present = np.zeros((counts.shape[1],) * 2, bool)
    present[pairs[0], pairs[1]] = present[pairs[1], pairs[0]] = True

    def less_effects(counts: Indices) -> Inner:
        products, squares, by_stimulus, _ = _moments(values, split, pairs, counts)
        effects = _ridge_effects(by_stimulus, present, counts)
        products -= by_stimulus[..., :split].mT @ effects[..., split:]
        squares -= np.einsum("snr,snr->sr", by_stimulus, effects)
        return products, squares

    return cosines(less_effects, counts, values.size, cores, 64 * present.size)


def _ridge_effects(sums: Floats, present: Mask, counts: Indices) -> Floats:
    """Each sample's (stimuli, RDMs) coefficients. A stimulus that is not drawn has none."""
    # The drawn ones first, and as many of the others as make all samples one size.
    drawn = np.argsort(counts == 0, axis=1, kind="stable")[:, : (counts > 0).sum(axis=1).max()]
    samples, diagonal = np.arange(len(counts))[:, None], np.arange(drawn.shape[1])
    own = counts[samples, drawn].astype(float)
    normal = own[:, :, None] * own[:, None]
    normal *= np.array([present[each][:, each] for each in drawn])
    normal[:, diagonal, diagonal] = normal.sum(axis=2) + 2 * own + (own == 0)
    effects = np.zeros_like(sums)
    effects[samples, drawn] = np.linalg.solve(normal, sums[samples, drawn])
    return effects


@numba.njit(nogil=True, cache=True)
def _moments(
    values: Floats, split: int, pairs: Indices, counts: Indices
) -> tuple[Floats, Floats, Floats, Floats]:
    """For each sample, weighted: the products of the first `split` RDMs with the others, each
    RDM's squares, its (stimuli, RDMs) sums over the cells of each stimulus, and the whole weight.

    A sample of too few cells has squares of 0.
    """
    n_samples, n = counts.shape
    size, n_cells = values.shape
    products, squares = np.zeros((n_samples, split, size - split)), np.zeros((n_samples, size))
    sums, weights = np.zeros((n_samples, n, size)), np.zeros(n_samples)
    tile, n_kept = np.empty((TILE, size)), np.zeros(n_samples, np.int64)
    first, second = np.empty((TILE, split)), np.empty((TILE, size - split))
    kept = np.empty(TILE, np.int64)
    for start in range(0, n_cells, TILE):
        i, j = pairs[0, start : start + TILE], pairs[1, start : start + TILE]
        for row in range(size):
            for cell in range(len(i)):
                tile[cell, row] = values[row, start + cell]
        for sample in range(n_samples):
            drawn, filled = counts[sample], 0
            for cell in range(len(i)):
                kept[filled] = cell
                filled += drawn[i[cell]] * drawn[j[cell]] > 0
            for place in range(filled):
                cell = kept[place]
                one, other = i[cell], j[cell]
                weight = float(drawn[one] * drawn[other])
                weights[sample] += weight
                for row in range(size):
                    weighted = weight * tile[cell, row]
                    squares[sample, row] += weighted * tile[cell, row]
                    sums[sample, one, row] += weighted
                for row in range(size):
                    sums[sample, other, row] += weight * tile[cell, row]
                for row in range(split):
                    first[place, row] = weight * tile[cell, row]
                for row in range(size - split):
                    second[place, row] = tile[cell, np.uint64(split + row)]
            if filled:
                add_to(products[sample], np.dot(first[:filled].T, second[:filled]))
            n_kept[sample] += filled
    for sample in range(n_samples):
        for row in range(size):
            squares[sample, row] *= n_kept[sample] >= MIN_PAIRS
    return products, squares, sums, weights
