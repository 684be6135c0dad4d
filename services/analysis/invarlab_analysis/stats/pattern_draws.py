"""Within, across and invariance for many samples of the identities at once.

A sample is a column of counts: how often each identity, or subject, is in it. The first column
always holds each once, so that the estimate and its draws come from the same code.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from invarlab_analysis.stats.arrays import Floats, ratio
from invarlab_analysis.stats.channels import unit_deviations
from invarlab_analysis.stats.pattern_comparisons import Comparisons

# Two identities can only be drawn as themselves, since a draw needs two different ones.
MIN_RESAMPLED = 3


def bootstrap_counts(n: int, draws: int, seed: int, distinct: int = 1) -> Floats:
    """(n, 1 + draws). A draw with fewer than `distinct` different items is made again."""
    rng = np.random.default_rng(seed)
    counts = np.zeros((draws, n))
    while (again := (counts > 0).sum(axis=1) < distinct).any():
        counts[again] = rng.multinomial(n, np.full(n, 1 / n), again.sum())
    return np.ascontiguousarray(np.vstack([np.ones(n), counts]).T)


def jackknife_counts(n: int) -> Floats:
    """(n, 1 + n), which leave out each in turn."""
    return np.column_stack([np.ones(n), 1 - np.eye(n)])


@dataclass(frozen=True, eq=False)
class Drawn:
    """Distances as (..., T, S, samples). What all samples share has a last axis of 1."""

    within: Floats
    across: Floats
    own: Floats
    counts: Floats

    @classmethod
    def of(cls, comparisons: Comparisons, counts: Floats) -> Self:
        """An identity is never paired with its own copy."""
        pairs = comparisons.pairs.reshape(-1, len(counts))
        defined = ~np.isnan(pairs)
        across = np.where(defined, pairs, 0) @ counts
        with np.errstate(invalid="ignore"):
            across /= defined.astype(float) @ counts
        shape = (*comparisons.within.shape, -1)
        return cls(
            comparisons.within[..., None], across.reshape(shape), comparisons.own[..., None], counts
        )

    @classmethod
    def of_subjects(cls, subjects: Sequence[Comparisons], counts: Floats, weights: Floats) -> Self:
        """Each subject's values, averaged with (subjects, samples) weights."""
        sums, totals = np.zeros((2, 3, *subjects[0].within.shape, counts.shape[1]))
        for comparisons, weight in zip(subjects, weights, strict=True):
            one = cls.of(comparisons, counts)
            for place, values in enumerate((one.within, one.across, one.own)):
                sums[place] += np.nan_to_num(values) * weight
                totals[place] += ~np.isnan(values) * weight
        within, across, own = ratio(sums, totals)
        return cls(within, across, own, counts)

    def mean(self, values: Floats) -> Floats:
        """Over the identities that have a value, of (..., S, samples)."""
        total, weight = self._sums(values)
        return ratio(total, weight)

    def gap(self) -> Floats:
        """(..., T, samples) of within - across in r. The reference's place pools the others."""
        across, within, weight = map(_pooled_first, self._sums(self.across, self.within))
        return ratio(across - within, weight)

    def span(self) -> Floats:
        """The same for self - across, which is the gap of perfect invariance."""
        across, _, own, weight = map(_pooled_first, self._sums(self.across, self.within, self.own))
        return ratio(across - own, weight)

    def invariance(self) -> Floats:
        """The same for (within - across) / (self - across), as a ratio of means."""
        across, within, own, _ = map(_pooled_first, self._sums(self.across, self.within, self.own))
        return (across - within) / np.where(across > own, across - own, np.nan)

    def profiles(self, first_level: int) -> Floats:
        """(..., values, S, samples): within and across joined, scaled so that a product is r."""
        halves = np.broadcast_arrays(self.within, self.across)
        joined = np.concatenate([each[..., first_level:, :, :] for each in halves], axis=-3)
        return unit_deviations(joined, axis=-3)

    def _sums(self, *arrays: Floats) -> list[Floats]:
        """Over the identities that all the arrays define; the last is their total count."""
        missing = [np.isnan(each) for each in arrays]
        weights = self.counts
        if any(each.any() for each in missing):
            weights = weights * ~np.logical_or.reduce(np.broadcast_arrays(*missing))
            arrays = tuple(
                np.where(gone, 0, each) for gone, each in zip(missing, arrays, strict=True)
            )
        sums = [np.einsum("...sb,...sb->...b", each, weights) for each in arrays]
        return [*sums, np.broadcast_to(weights.sum(axis=-2), sums[0].shape)]


def likeness(layers: Floats, regions: Floats) -> Floats:
    """(layers, regions, S, samples) correlations, from the profiles of both."""
    return np.asarray(np.einsum("lvsb,rvsb->lrsb", layers, regions))


def _pooled_first(by_level: Floats) -> Floats:
    others = by_level[..., 1:, :]
    return np.concatenate([others.sum(axis=-2, keepdims=True), others], axis=-2)
