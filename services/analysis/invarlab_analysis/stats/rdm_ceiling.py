"""Noise ceilings: how well the subjects' pooled RDM predicts one subject (Nili et al. 2014)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import rankdata

from invarlab_analysis.stats.arrays import Floats, Indices, mean_of_defined, ratio
from invarlab_analysis.stats.rdm_comparisons import compare_rdms


def _z_scores(rdms: Floats) -> Floats:
    return _unit_length(rdms - np.nanmean(rdms, axis=1, keepdims=True))


def _unit_length(rdms: Floats) -> Floats:
    return ratio(rdms, np.sqrt(np.nanmean(np.square(rdms), axis=1, keepdims=True)))


def _ranks(rdms: Floats) -> Floats:
    """Stretched to one range where cells are missing, and otherwise exact, so that sums tie."""
    known = (~np.isnan(rdms)).sum(axis=1, keepdims=True)
    ranks = np.array([rankdata(rdm, nan_policy="omit") for rdm in rdms])
    return np.asarray((ranks - (known + 1) / 2) * (known.max() / known))


_SCALES: dict[str, Callable[[Floats], Floats]] = {
    "pearson": _z_scores,
    "spearman": _ranks,
    "kendall_tau_a": _ranks,
    "whitened_cosine": _unit_length,
    "cka": _unit_length,
}


@dataclass(frozen=True, eq=False)
class Pool:
    """Subjects' RDMs, on the scale on which a comparison averages them."""

    scaled: Floats
    total: Floats
    present: Floats

    @classmethod
    def of(cls, comparison: str, rdms: Floats) -> Self:
        scaled = _SCALES[comparison](rdms)
        return cls(scaled, np.nansum(scaled, axis=0), (~np.isnan(scaled)).sum(axis=0, dtype=float))

    def without(self, *subjects: int) -> Floats:
        left_out = self.scaled[list(subjects)]
        present = self.present - (~np.isnan(left_out)).sum(axis=0)
        return ratio(self.total - np.nansum(left_out, axis=0), present)


@dataclass(frozen=True, eq=False)
class Ceiling:
    lower: Floats
    """(samples, subjects): each subject against the pool of the others."""
    upper: Floats
    """(subjects,): against the pool of all, in the first sample."""
    sway: Floats
    """(subjects,), with mean 0. A subject moves the lower ceiling through the others' pools too;
    `lower + sway` spreads over subjects as the jackknife says."""


def noise_ceiling(
    comparison: str,
    rdms: Floats,
    counts: Indices,
    keep_going: Callable[[], None] = lambda: None,
) -> Ceiling:
    """Of (subjects, cells), for two subjects or more. `counts[0]` is the stimuli as they are."""
    pool, n = Pool.of(comparison, rdms), len(rdms)

    def against_others(subjects: Indices, counts: Indices, *absent: int) -> Floats:
        pools = np.array([pool.without(subject, *absent) for subject in subjects])
        paired = np.eye(len(subjects), dtype=bool)
        scores = compare_rdms(comparison, pools, rdms[subjects], counts, paired, keep_going)
        return scores[:, paired]

    everyone = np.arange(n)
    lower = against_others(everyone, counts)
    upper = compare_rdms(comparison, pool.without()[None], rdms, counts[:1])[0, 0]
    sway = np.zeros(n)
    if n > 2:
        rest = np.vstack([against_others(np.delete(everyone, s), counts[:1], s) for s in range(n)])
        sway = -(n - 1) * mean_of_defined(rest) - lower[0]
        sway = np.nan_to_num(sway - mean_of_defined(sway))
    return Ceiling(lower, upper, sway)
