"""Identities at levels, compared by 1 - r. Level 0 is the reference, and condition t * S + s is
identity s at level t. Distances keep the digits that an r near 1 would lose."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import combinations
from math import comb
from typing import Self

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, mean_of_defined, ratio
from invarlab_analysis.stats.channels import spearman_brown, unit_deviations
from invarlab_analysis.stats.products import Products

MAX_SPLITS = 36
# What rounding leaves of 1 - r between equal patterns in double precision.
_EQUAL = 1e-13
_TIED = 1e-9


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Of T levels and S identities, with any axes in front. NaN where a value is undefined."""

    within: Floats
    """(T, S), from (s, 0) to (s, t)."""
    pairs: Floats
    """(T, S, S), from identity s to each other identity at level t. The diagonal is NaN."""
    own: Floats
    """(T, S): what `within` would be if the level changed nothing. It is 1 - self."""
    named: Floats
    """(T, S): 1 where the nearest neighbour of (s, t) at level 0 is s. Ties share the credit."""

    @classmethod
    def of(cls, from_reference: Floats, pairs: Floats | None, own: Floats) -> Self:
        """`from_reference[t, s, u]` runs from (s, 0) to (u, t); by default it is `pairs` too."""
        within = from_reference.diagonal(axis1=1, axis2=2).copy()
        nearest = from_reference <= np.fmin.reduce(from_reference, 1, keepdims=True) * (1 + _TIED)
        credit = nearest.diagonal(axis1=1, axis2=2) / np.maximum(nearest.sum(axis=1), 1)
        named = np.where(np.isnan(within), np.nan, credit)
        named[0], within[0] = np.nan, np.where(np.isnan(within[0]), np.nan, own[0])
        pairs = from_reference if pairs is None else pairs
        others = np.where(np.eye(within.shape[1], dtype=bool), np.nan, pairs)
        return cls(within, others, np.where(np.isnan(within[0]), np.nan, own), named)

    @classmethod
    def of_distances(cls, distances: Floats, own: Floats, same_level: bool) -> Self:
        """From the square matrix of all conditions."""
        blocks = distances.reshape(*own.shape, *own.shape)
        pairs = np.einsum("tstu->tsu", blocks) if same_level else None
        return cls.of(blocks[0].swapaxes(0, 1), pairs, own)

    @classmethod
    def undefined(cls, n_levels: int, n_identities: int) -> Self:
        nothing = np.full((n_levels, n_identities, n_identities), np.nan)
        return cls.of(nothing, None, nothing[:, 0])

    @classmethod
    def stacked(cls, items: Sequence[Self]) -> Self:
        return cls(*(np.stack([getattr(item, f.name) for item in items]) for f in fields(cls)))

    @classmethod
    def mean(cls, items: Sequence[Self]) -> Self:
        stacks = (np.stack([getattr(item, f.name) for item in items], -1) for f in fields(cls))
        return cls(*map(mean_of_defined, stacks))


@dataclass(frozen=True, eq=False)
class Run:
    """Each array has a row for each of the run's conditions."""

    conditions: Indices
    means: Floats
    """(conditions, channels), over the repeats."""
    repeats: Floats
    scatter: Floats
    """The sum, over the repeats, of the variance over channels of their distance from the mean."""
    power: Floats
    """The mean's variance over channels."""


def compare_means(means: Floats, own: Floats, same_level: bool) -> Comparisons:
    """From (T, S, channels) patterns."""
    unit = unit_deviations(means, axis=-1)
    pairs = _distance(unit @ unit.mT) if same_level else None
    return Comparisons.of(_distance(unit[0] @ unit.mT), pairs, own)


def compare_runs(runs: Iterable[Run], shape: tuple[int, int], same_level: bool) -> Comparisons:
    """Each r is the mean over ordered pairs of different runs. That holds for self too, which is
    not corrected to the average of all runs, since within is not."""
    size = shape[0] * shape[1]
    total, count = np.zeros(()), np.zeros((size, 1))
    # Sums of r and numbers of pairs, from the reference and perhaps at the same level.
    sides = 1 + same_level
    sums = np.zeros((2, sides, *shape, shape[1]))
    noise = np.zeros((5, size))

    def products(*patterns: Floats) -> Floats:
        grids = [each.reshape(*shape, -1) for each in patterns]
        return np.array([[side @ grid.mT for side in (grid[0], grid)[:sides]] for grid in grids])

    for run in runs:
        unit, present = np.zeros((size, run.means.shape[1])), np.zeros_like(count)
        unit[run.conditions] = unit_deviations(run.means, axis=-1)
        present[run.conditions] = np.isfinite(unit[run.conditions, :1])
        unit[present[:, 0] == 0] = 0
        total, count = total + unit, count + present
        sums -= products(unit, present)
        n = run.repeats
        noise[:, run.conditions] += [np.ones_like(n), run.power, 1 / n, run.scatter, n - 1]
    sums += products(total, count)
    from_reference, *pairs = _distance(ratio(sums[0], sums[1]))
    own = _distance((1 - from_reference[0].diagonal()) * _attenuation(*noise.reshape(5, *shape)))
    return Comparisons.of(from_reference, pairs[0] if same_level else None, own)


def _attenuation(
    runs: Floats, power: Floats, inverse_repeats: Floats, scatter: Floats, freedom: Floats
) -> Floats:
    """What r would be multiplied by if the reference had a level's number of repeats in a run.

    All are (T, S) sums over runs. Only the noise between one run's repeats shrinks with them.
    """
    variance = scatter.sum(axis=0) / np.maximum(freedom.sum(axis=0), 1)
    share = ratio(inverse_repeats, runs)
    growth = 1 + ratio(variance * (share - share[0]), ratio(power[0], runs[0]))
    return np.asarray(np.where(growth > 0, growth, np.nan) ** -0.5)


def split_half_self(reference: Sequence[Products], repeats: Indices, seed: int) -> Floats:
    """(T, S) of 1 - self, from each identity's repeats at level 0. NaN where there is only one.

    Within compares an average of repeats[0] with one of repeats[t]. If both show one pattern, their
    r is the geometric mean of their reliabilities, which Spearman and Brown's formula gives.
    """
    halves = np.array([_between_halves(each, seed) for each in reference])
    at_level = spearman_brown(halves, repeats / np.maximum(repeats[0] // 2, 1))
    first = at_level[0]
    lost = first + at_level - first * at_level
    root = np.sqrt(np.abs(1 - lost))
    return np.asarray(np.where(first < 1, lost / (1 + root), 1 + root))


def _between_halves(repeats: Products, seed: int) -> float:
    """The mean over splits into equal halves: all of them, or a sample where they are many."""
    n, half = len(repeats), len(repeats) // 2
    if not half:
        return np.nan
    if comb(n, half) * (n - half) <= 2 * MAX_SPLITS:
        subsets = list(combinations(range(n), half))
        splits = np.array([a + b for a, b in combinations(subsets, 2) if not set(a) & set(b)])
    else:
        splits = np.random.default_rng(seed).random((MAX_SPLITS, n)).argsort()[:, : 2 * half]
    weights = np.zeros((2 * len(splits), n))
    np.put_along_axis(weights, splits.reshape(-1, half), 1 / half, axis=1)
    distances = repeats.averaged(weights).correlation_distances()
    return float(mean_of_defined(distances.diagonal(1)[::2]))


def _distance(r: Floats) -> Floats:
    return np.where(1 - r < _EQUAL, 0, 1 - r)
