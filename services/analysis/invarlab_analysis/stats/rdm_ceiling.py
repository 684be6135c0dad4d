"""Noise ceilings: how well the subjects' pooled RDM predicts one subject (Nili et al. 2014)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, mean_of_defined, ratio
from invarlab_analysis.stats.cores import ONE_CORE, Cores
from invarlab_analysis.stats.rdm_comparisons import COMPARISONS, compare_rdms, rdms_in_a_block


@dataclass(frozen=True, eq=False)
class Pool:
    """Subjects' RDMs, on the scale on which a comparison averages them."""

    scaled: Floats
    """0 where a cell is missing."""
    known: Mask
    total: Floats
    n_known: Floats

    @classmethod
    def of(cls, comparison: str, rdms: Floats) -> Self:
        scaled = COMPARISONS[comparison].scaled(rdms)
        known = ~np.isnan(scaled)
        scaled[~known] = 0
        return cls(scaled, known, scaled.sum(axis=0), known.sum(axis=0, dtype=float))

    def without(self, *subjects: int) -> Floats:
        left_out = sum(self.scaled[subject] for subject in subjects)
        n_left_out = self.known[list(subjects)].sum(axis=0, dtype=np.uint8)
        return ratio(self.total - left_out, self.n_known - n_left_out)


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
    comparison: str, rdms: Floats, counts: Indices, cores: Cores = ONE_CORE
) -> Ceiling:
    """Of (subjects, cells), for two subjects or more. `counts[0]` is the stimuli as they are."""
    pool, n = Pool.of(comparison, rdms), len(rdms)

    def against_the_rest(groups: Indices, counts: Indices) -> Floats:
        """(samples, groups, members): each member against the pool of those outside its group."""
        size, found = rdms_in_a_block(max(rdms.shape[1], len(counts) * n)), []
        for block in np.split(groups, range(size, len(groups), size)):
            members, places = np.unique(block, return_inverse=True)
            rows, wanted = (
                np.arange(len(block))[:, None],
                np.zeros((len(block), len(members)), bool),
            )
            wanted[rows, places] = True
            pools, own = [pool.without(*group) for group in block], [rdms[at] for at in members]
            found.append(
                compare_rdms(comparison, pools, own, counts, wanted, cores)[:, rows, places]
            )
        return np.concatenate(found, axis=1)

    lower = against_the_rest(np.arange(n)[:, None], counts)[..., 0]
    upper = compare_rdms(comparison, [pool.without()], rdms, counts[:1], cores=cores)[0, 0]
    sway = np.zeros(n)
    if n > 2:
        first, second = np.triu_indices(n, 1)
        (scores,) = against_the_rest(np.column_stack([first, second]), counts[:1])
        # A row for each subject who is left out.
        rest = np.full((n, n), np.nan)
        rest[second, first], rest[first, second] = scores.T
        sway = -(n - 1) * mean_of_defined(rest) - lower[0]
        sway = np.nan_to_num(sway - mean_of_defined(sway))
    return Ceiling(lower, upper, sway)
