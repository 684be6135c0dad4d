"""Over which levels units keep preferring their class (Cheon, Baek & Paik 2022)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, Responses, ratio
from invarlab_analysis.stats.groups import moments, samples
from invarlab_analysis.stats.rank_sum import rank_sum


@dataclass(frozen=True)
class Reference:
    """(units, levels): each unit's best other class at each level, and its moments there."""

    group: Indices
    mean: Floats
    sd: Floats


@dataclass(frozen=True)
class Contrast:
    """Some units' responses to their target, beside those to their references."""

    target_z: Floats
    """(levels, n): per image, the sum of z over the units for which it is defined."""
    reference_z: Floats
    n_units: Indices
    """(levels,): how many those are. A reference that never varies leaves z undefined."""
    unit_p: Floats
    """(units, levels): the right-tailed rank-sum test of each unit alone."""
    unit_mean: Floats
    """(units, levels): the mean response to the target."""


@dataclass(frozen=True)
class Curves:
    """(levels, n): a value per image, for the target and for what it is tested against."""

    target: Floats
    reference: Floats

    @property
    def p(self) -> Floats:
        return rank_sum(self.target, self.reference, "greater")


def choose_reference(responses: Responses, rows: Indices, target: int) -> Reference:
    """From responses (images, units), with rows (classes, levels, n)."""
    by_class = moments(responses, rows)
    is_target = (np.arange(len(rows)) == target)[:, None, None]
    best = np.where(is_target, -np.inf, by_class.mean).argmax(axis=0)[None]
    mean, variance = (np.take_along_axis(m, best, 0)[0] for m in (by_class.mean, by_class.variance))
    return Reference(best[0].T, mean.T, np.sqrt(variance).T)


def contrast(responses: Responses, rows: Indices, target: int, reference: Reference) -> Contrast:
    """The reference may come from other images, which then played no part in its choice."""
    _, n_levels, n = rows.shape
    units = np.arange(responses.shape[1])
    z_sums = np.empty((2, n_levels, n))
    p, mean = np.empty((2, len(units), n_levels))
    for level in range(n_levels):
        ours = samples(responses, rows[:, level], np.full(len(units), target), units)
        theirs = samples(responses, rows[:, level], reference.group[:, level], units)
        centre, scale = reference.mean[:, level, None], reference.sd[:, level, None]
        z_sums[:, level] = np.nansum(ratio(np.stack([ours, theirs]) - centre, scale), axis=1)
        p[:, level] = rank_sum(ours, theirs, "greater")
        mean[:, level] = ours.mean(axis=1, dtype=float)
    return Contrast(z_sums[0], z_sums[1], (reference.sd > 0).sum(axis=0), p, mean)


def population(parts: Sequence[Contrast]) -> Curves:
    """Per image, z averaged over the units of all parts."""
    n_units = np.sum([part.n_units for part in parts], axis=0, dtype=float)[:, None]
    return Curves(
        ratio(np.sum([part.target_z for part in parts], axis=0), n_units),
        ratio(np.sum([part.reference_z for part in parts], axis=0), n_units),
    )


def run_around(significant: Mask, centre: int, closed: bool = False) -> list[int]:
    """The unbroken run of significant levels that contains `centre`, in order; it may be empty.

    In a `closed` series the first level follows the last.
    """
    n = len(significant)
    if significant.all() or not significant[centre]:
        return list(range(n * int(significant[centre])))
    gaps = np.flatnonzero(~significant)
    gaps = np.r_[gaps[-1] - n, gaps, gaps[0] + n] if closed else np.r_[-1, gaps, n]
    return [at % n for at in range(gaps[gaps < centre].max() + 1, gaps[gaps > centre].min())]


def longest_runs(significant: Mask, widths: Floats, closed: bool = False) -> Floats:
    """(units,): the greatest summed width of consecutive significant levels, of (units, levels)."""
    run = longest = np.zeros(len(significant))
    for level in np.tile(np.arange(len(widths)), 1 + closed):
        run = (run + widths[level]) * significant[:, level]
        longest = np.maximum(longest, run)
    return np.asarray(np.minimum(longest, widths.sum()).round(9))


def extremes(runs: Floats, share: float, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """The units with the shortest and the longest runs; ties at either cut fall at random."""
    order = np.lexsort((rng.random(len(runs)), runs))
    count = min(round(share * len(runs)), len(runs) // 2)
    return order[:count], order[len(runs) - count :]
