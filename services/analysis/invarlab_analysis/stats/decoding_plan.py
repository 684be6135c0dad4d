"""What cross-level decoding trains and tests on, so that no image is on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, mean_of_defined, ratio

Labels = Sequence[Any] | NDArray[Any] | pd.Series
Split = Literal["identity", "run", "repeat", "level"]
MAX_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Plan:
    """What is decoded, and from which patterns. One plan serves every layer."""

    decoded: Literal["class", "identity"]
    split: Split
    """What keeps test patterns apart from training ones. By level, the diagonal is undefined."""
    target: Indices
    level: Indices
    folds: Sequence[tuple[Indices, Indices]]
    """The patterns to train on, and those to test."""
    scored: Mask
    """(training levels, patterns)."""
    chance: Floats
    """(training levels, test levels), as is `n`."""
    n: Floats
    """The independent test cases that a cell's accuracy is worth."""

    @cached_property
    def averagings(self) -> list[tuple[csr_array, Indices]]:
        """For each fold, what averages its training patterns by level and target, and its tests."""
        n_targets, folds = self.target.max() + 1, []
        shape = len(self.scored) * n_targets, len(self.level)
        for train, test in self.folds:
            mean = self.level[train] * n_targets + self.target[train]
            folds.append((csr_array((1 / np.bincount(mean)[mean], (mean, train)), shape), test))
        return folds


def plan_decoding(
    identities: Labels,
    levels: Indices,
    classes: Labels | None = None,
    runs: Labels | None = None,
) -> Plan:
    """From each pattern's labels. Levels count from 0; like patterns are repeats, in their order.

    If there are several classes, each of several identities, classes are decoded and identities
    split. Otherwise identities are decoded: split by run or repeat if each condition has several,
    and else from one level to another only. Labels that are missing anywhere count as not given.
    """
    level, identity = np.asarray(levels, np.int64), pd.factorize(np.asarray(identities))[0]
    group, run = (_codes(each) for each in (classes, runs))
    n_levels = level.max() + 1
    condition = identity * n_levels + level
    target: Indices = identity
    case: Indices = identity
    fold: Indices | None = None
    split: Split = "level"
    if group is not None and group.any() and _fewest(identity, group) > 1:
        split, target = "identity", group
        fold = _ranks(identity, group) % min(MAX_FOLDS, _fewest(identity, group))
    elif run is not None:
        if _fewest(run, condition) > 1:
            split, case, fold = "run", run, run % (2 * MAX_FOLDS)
    elif _fewest(np.arange(len(level)), condition) > 1:
        case = _ranks(np.arange(len(level)), condition)
        split, fold = "repeat", case % MAX_FOLDS

    everything = np.arange(len(level))
    folds = [(everything, everything)]
    if fold is not None:
        folds = [
            (_evened(everything[fold != each], case, target, level, each), everything[fold == each])
            for each in np.unique(fold)
        ]
    scored, chance = np.zeros((n_levels, len(level)), bool), np.zeros((n_levels, len(level)))
    for train, test in folds:
        known = np.zeros((n_levels, target.max() + 1), bool)
        known[level[train], target[train]] = True
        choices = known.sum(axis=1, keepdims=True)
        scored[:, test] = known[:, target[test]] & (choices > 1)
        chance[:, test] = 1 / np.maximum(choices, 1)
    if fold is None:
        scored[level, everything] = False
        if run is not None:
            # Noise shared within a run would pass for the identity.
            pair = np.unique(identity * len(run) + run, return_inverse=True)[1]
            shown = np.zeros((n_levels, len(run)), bool)
            shown[level, pair] = True
            scored &= ~shown[:, pair]

    distinct = np.zeros(len(level), bool)
    distinct[np.unique([target, level, case], axis=1, return_index=True)[1]] = True
    cases = _sums(scored & distinct, level, target)
    n = ratio((cases > 0).sum(axis=2) ** 2.0, np.nansum(ratio(1.0, cases), axis=2))
    if fold is not None:
        # In cross-validation two cases each help to judge the other, which can double the variance.
        n /= 2
    if split in ("run", "repeat"):
        # Repeats share their identity's luck in resembling itself at another level.
        n = np.where(np.eye(n_levels, dtype=bool), n, np.minimum(n, (cases > 0).sum(axis=2)))
    return Plan(
        "class" if split == "identity" else "identity",
        split,
        target,
        level,
        folds,
        scored,
        balanced(chance, scored, level, target),
        n,
    )


def balanced(values: Floats, scored: Mask, level: Indices, target: Indices) -> Floats:
    """(training levels, test levels): the mean over targets of their scored patterns' mean."""
    totals, counts = (_sums(each, level, target) for each in (np.where(scored, values, 0), scored))
    return mean_of_defined(ratio(totals, counts))


def _evened(train: Indices, case: Indices, target: Indices, level: Indices, turn: int) -> Indices:
    """As many cases of each target as of the rarest at that level, with other ones on each turn.

    The mean of fewer cases is noisier, and so further from everything. A target that gave more of
    its cases to the test set would be guessed less often, and accuracy would fall below chance.
    """
    cell = level[train] * (target.max() + 1) + target[train]
    rank = _ranks(case[train], cell)
    sizes, fewest = np.zeros(cell.max() + 1, np.int64), np.full(level.max() + 1, len(level))
    np.maximum.at(sizes, cell, rank + 1)
    np.minimum.at(fewest, level[train], sizes[cell])
    kept = fewest[level[train]]
    return np.compress((rank + turn * kept) % sizes[cell] < kept, train)


def _ranks(members: Indices, groups: Indices) -> Indices:
    """Each one's place among its group's distinct members."""
    firsts = groups * (members.max() + 1)
    distinct, places = np.unique(firsts + members, return_inverse=True)
    return np.asarray(places - np.searchsorted(distinct, firsts))


def _codes(labels: Labels | None) -> Indices | None:
    codes = None if labels is None else pd.factorize(np.asarray(labels, object))[0]
    return None if codes is None or (codes < 0).any() else codes


def _fewest(members: Indices, groups: Indices) -> int:
    """The distinct members of the group that has fewest."""
    return int(pd.Series(members).groupby(groups).nunique().min())


def _sums(values: Floats | Mask, level: Indices, target: Indices) -> Floats:
    """(training levels, test levels, targets), from (training levels, patterns)."""
    shape = len(values), len(values), int(target.max()) + 1
    places = (np.arange(len(values))[:, None] * shape[1] + level) * shape[2] + target
    sums = np.bincount(places.ravel(), values.ravel(), int(np.prod(shape)))
    return np.asarray(sums, np.float64).reshape(shape)
