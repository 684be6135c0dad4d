"""Cross-level decoding: train at one level and test at each, by the nearest class mean."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from invarlab_analysis.stats.arrays import Floats, Indices, mean_of_defined
from invarlab_analysis.stats.decoding_plan import Plan, balanced

_Z = float(ndtri(0.975))
_TIE = 1e-12
_BLOCK_VALUES = 10_000_000
# Blocks of test patterns, with their squared distances to each mean, less a term of their own.
_Distances = Callable[[csr_array, Indices], Iterator[tuple[Indices, Floats]]]


@dataclass(frozen=True)
class Accuracy:
    """Balanced over the targets, with a 95% Wilson interval."""

    value: Floats
    low: Floats
    high: Floats
    chance: Floats

    def columns(self, name: str) -> dict[str, Floats]:
        ends = {"": self.value, "_low": self.low, "_high": self.high}
        return {name + end: np.ravel(values) for end, values in ends.items()}


@dataclass(frozen=True)
class Decoding:
    cells: Accuracy
    """(training levels, test levels)."""
    same: Accuracy
    """The mean of the diagonal."""
    across: Accuracy
    """The mean of the other cells."""

    def cell_columns(self, levels: Sequence[str | float]) -> dict[str, Any]:
        """For a table with a row for each cell."""
        return {
            "train_level": [level for level in levels for _ in levels],
            "test_level": list(levels) * len(levels),
            **self.cells.columns("accuracy"),
            "chance": self.cells.chance.ravel(),
        }

    def summary_columns(self) -> dict[str, Floats]:
        """For a table with one row."""
        chance = np.ravel(self.across.chance)
        return {**self.same.columns("same"), **self.across.columns("across"), "chance": chance}


def decode(gram: Floats, plan: Plan) -> Decoding:
    """From the patterns' inner products (n, n); minus half their squared distances does as well.

    A tie shares the credit. With anything undefined in `gram`, so is the result.
    """

    def distances(averaging: csr_array, test: Indices) -> Iterator[tuple[Indices, Floats]]:
        products = averaging @ gram
        means = np.repeat(np.arange(len(products)), np.diff(averaging.indptr))
        own = averaging.data * products[means, averaging.indices]
        yield test, np.bincount(means, own, len(products))[:, None] - 2 * products[:, test]

    return _decoded(plan, distances, np.abs(gram).max())


def decode_patterns(patterns: Floats, plan: Plan) -> Decoding:
    """The same from (n, channels), for recordings whose trials are too many for a Gram matrix."""

    def distances(averaging: csr_array, test: Indices) -> Iterator[tuple[Indices, Floats]]:
        means = averaging @ patterns
        lengths = np.einsum("ij,ij->i", means, means)[:, None]
        for part in np.array_split(test, 1 + len(test) * len(means) // _BLOCK_VALUES):
            yield part, lengths - 2 * (means @ patterns[part].T)

    return _decoded(plan, distances, np.einsum("ij,ij->i", patterns, patterns).max())


def _decoded(plan: Plan, distances: _Distances, scale: float) -> Decoding:
    n_levels, n = plan.scored.shape
    n_targets = plan.target.max() + 1
    credit = np.full((n_levels, n), np.nan)
    for averaging, tested in plan.averagings if np.isfinite(scale) else ():
        for test, found in distances(averaging, tested):
            found[np.diff(averaging.indptr) == 0] = np.inf
            found = found.reshape(n_levels, n_targets, len(test))
            nearest = found <= found.min(axis=1, keepdims=True) + _TIE * scale
            right = nearest[:, plan.target[test], np.arange(len(test))]
            credit[:, test] = right / nearest.sum(axis=1)
    return summarised(balanced(credit, plan.scored, plan.level, plan.target), plan.chance, plan.n)


def summarised(accuracy: Floats, chance: Floats, n: Floats) -> Decoding:
    """From (levels, levels) cells. They share their test cases, so a mean is worth no more."""
    same = np.eye(len(accuracy), dtype=bool)
    stacked = np.stack([accuracy, chance, n])
    means = (mean_of_defined(stacked[:, cells]) for cells in (same, ~same))
    return Decoding(_with_interval(*stacked), *(_with_interval(*each) for each in means))


def _with_interval(value: Floats, chance: Floats, n: Floats) -> Accuracy:
    share = _Z**2 / n
    centre = (value + share / 2) / (1 + share)
    half = np.sqrt(share * np.maximum(value * (1 - value), 0) + share**2 / 4) / (1 + share)
    return Accuracy(
        value, np.clip(centre - half, 0, value), np.clip(centre + half, value, 1), chance
    )
