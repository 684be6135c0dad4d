"""Divides trials into those that choose neurons, those that classify them, and a test set."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from invarlab_analysis.neurons.population import Population
from invarlab_analysis.neurons.settings import NeuronSettings
from invarlab_analysis.stats.arrays import Indices, Mask, Responses
from invarlab_analysis.stats.rank_sum import rank_sum
from invarlab_core.errors import InputError

# The part of each identity, run or repeat in turn. Interleaving shares out any drift.
_TURNS = np.array([0, 1, 2, 0, 1])
Split = Literal["identity", "run", "repeat"]


@dataclass(frozen=True, eq=False)
class Samples:
    """Each part holds rows (classes, identities, levels, repeats), cut to the smallest count."""

    split: Split
    choosing: Indices
    classifying: Indices
    testing: Indices

    @classmethod
    def of(cls, population: Population, settings: NeuronSettings) -> Self:
        trials = population.trials
        sizes = trials.groupby("class")["identity"].nunique()
        if sizes.min() == 1 < sizes.max():
            name = population.classes[int(sizes.argmin())]
            raise InputError(
                f"{population.owner} has one identity of {name!r} and several of other classes. "
                "Leave it out of `classes`, or remove the `class` column so that each identity is "
                "its own class.",
                "classes",
            )
        # Names may run from one kind of object to another, so identities are taken at random.
        lots = settings.rng("identities").permutation(trials["identity"].max() + 1)
        drawn = pd.Series(lots[trials["identity"]]).groupby(trials["class"]).rank(method="dense")
        trials = trials.assign(identity=drawn.astype(int) - 1)
        conditions = ["class", "identity", "level"]
        trials["repeat"] = trials.groupby(conditions).cumcount()
        used = (trials["identity"] < sizes.min()).to_numpy()
        splits: list[Split] = ["identity"] if sizes.min() >= len(_TURNS) else ["run", "repeat"]
        for split in splits:
            part = _TURNS[trials[split] % len(_TURNS)]
            covered = trials[used].assign(part=part[used]).groupby(conditions)["part"].nunique()
            if split == "identity" or covered.min() == 3:
                return cls(split, *(_rows(trials, used & (part == each)) for each in range(3)))
        raise InputError(
            f"{population.owner} needs three repeats of every condition, or five identities of "
            "every class, so that neurons are chosen and tested on separate trials. Give single "
            "trials, not their averages.",
            "recordings",
        )

    @property
    def held_out(self) -> Indices:
        return self._joined(self.classifying, self.testing)

    @property
    def training(self) -> Indices:
        return self._joined(self.choosing, self.classifying)

    def cases(self, values: Responses, rows: Indices, by_level: bool) -> tuple[Responses, Indices]:
        """Independent cases and their rows (classes, n), or (classes, levels, n).

        Where the claim is about new identities, a case is the mean of one identity's trials.
        """
        if self.split == "identity":
            means = values[rows].mean(axis=3 if by_level else (2, 3), dtype=np.float64)
            values = means.reshape(-1, values.shape[1]).astype(np.float32)
            rows = np.arange(len(values)).reshape(*rows.shape[:2], -1, 1)
        return values, at_levels(rows) if by_level else pooled(rows)

    def _joined(self, first: Indices, second: Indices) -> Indices:
        if self.split != "identity":
            return np.concatenate([first, second], axis=3)
        repeats = min(first.shape[3], second.shape[3])
        return np.concatenate([first[..., :repeats], second[..., :repeats]], axis=1)


def pooled(rows: Indices) -> Indices:
    """(classes, n), identity by identity."""
    return rows.reshape(len(rows), -1)


def at_levels(rows: Indices) -> Indices:
    """(classes, levels, n)."""
    return rows.swapaxes(1, 2).reshape(len(rows), rows.shape[2], -1)


def can_reach(n: int, alpha: float, tail: Literal["two-sided", "greater"]) -> bool:
    """Whether two samples of n that do not overlap pass a rank-sum test."""
    lower, upper = np.arange(2.0 * n).reshape(2, 1, n)
    return bool(rank_sum(upper, lower, tail)[0] < alpha)


def _rows(trials: pd.DataFrame, members: Mask) -> Indices:
    groups = trials[members].groupby(["class", "identity", "level"])
    repeats = groups.size().min()
    kept = groups.head(repeats).sort_values(["class", "identity", "level", "repeat"])
    shape = kept["class"].nunique(), -1, kept["level"].nunique(), repeats
    return kept.index.to_numpy(np.int64).reshape(shape)
