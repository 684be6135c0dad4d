"""The crossing of identities and levels that every source of a study shares."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from natsort import natsorted
from numpy.typing import NDArray

from invarlab_analysis.populations.method import Carried
from invarlab_analysis.stats.arrays import Floats, Indices
from invarlab_analysis.stats.pattern_draws import bootstrap_counts
from invarlab_core.errors import InputError
from invarlab_core.hashing import item_seed
from invarlab_core.levels import level_text, level_value
from invarlab_core.specs.pattern_study import PatternStudySpec
from invarlab_core.specs.transforms import FACTORS


@dataclass(frozen=True)
class Design:
    spec: PatternStudySpec
    identities: list[str]
    levels: list[str]
    """The reference comes first."""
    test_level: str | None

    @classmethod
    def of(cls, spec: PatternStudySpec, identities: Iterable[str], levels: Iterable[str]) -> Self:
        """The order of the labels does not matter."""
        names = natsorted(sorted(set(map(str, identities))))
        found = sorted_levels(levels)
        if len(names) < 2 or len(found) < 2:
            raise InputError(
                "Pattern invariance needs at least two identities and two levels, but there are "
                f"{len(names)} and {len(found)}."
            )
        if spec.factor_name and set(found) != set(
            map(level_text, spec.transform[spec.factor_name])
        ):
            raise InputError(
                f"The data have the levels {', '.join(found)}. List those in `transform`, or "
                "leave it out.",
                "transform",
            )
        try:
            reference, test_level = spec.reference_among(found), spec.test_level_among(found)
        except ValueError as error:
            raise InputError(f"In these data, {error}.") from None
        found.remove(reference)
        return cls(spec, names, [reference, *found], test_level)

    @classmethod
    def carried_in(cls, spec: PatternStudySpec, carried: Carried) -> Self:
        return cls.of(spec, carried["identities"].tolist(), carried["levels"].tolist())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.levels), len(self.identities)

    @property
    def level_values(self) -> list[str | float]:
        return [level_value(level) for level in self.levels]

    @property
    def level_label(self) -> str:
        if factor := self.spec.factor:
            return factor.column.capitalize() + f" ({factor.unit})" * bool(factor.unit)
        return FACTORS[self.spec.factor_name].label if self.spec.factor_name else "Level"

    @property
    def same_level(self) -> bool:
        return self.spec.across == "same_level"

    @property
    def first_likeness_level(self) -> int:
        return 0 if self.spec.likeness_includes_reference else 1

    def seed(self, name: str) -> int:
        return item_seed(self.spec.seed, name)

    def identity_counts(self) -> Floats:
        """Every source gets the same draws, so that differences between them are paired."""
        n = len(self.identities)
        return bootstrap_counts(n, self.spec.bootstraps, self.seed("identities"), distinct=2)

    def conditions(self, labels: pd.DataFrame, owner: str) -> Indices:
        """Each row's condition. Every condition must occur."""
        levels = pd.Index(self.levels).get_indexer(pd.Index(labels["level"].map(level_text)))
        identities = pd.Index(self.identities).get_indexer(pd.Index(identity_names(labels)))
        if len(extra := labels[(levels < 0) | (identities < 0)]):
            raise InputError(
                f"{owner} has {extra['identity'].iloc[0]!r} at level {extra['level'].iloc[0]}, "
                "which is not among the stimuli."
            )
        conditions = levels * len(self.identities) + identities
        seen = np.unique(conditions)
        if n_missing := len(self.levels) * len(self.identities) - len(seen):
            gaps = np.setdiff1d(np.arange(len(seen) + min(n_missing, 5)), seen)
            raise InputError(
                f"{owner} must have every identity at every level, but lacks {n_missing:,} of the "
                f"combinations: {', '.join(map(self.describe, gaps))}{', ...' * (n_missing > 5)}. "
                "Add them, or leave out those identities or levels."
            )
        return conditions.astype(np.int64)

    def repeats(self, conditions: Indices) -> Indices:
        """(T, S) counts."""
        return np.bincount(conditions, minlength=np.prod(self.shape)).reshape(self.shape)

    def describe(self, condition: int) -> str:
        level, identity = divmod(condition, len(self.identities))
        return f"{self.identities[identity]!r} at {self.levels[level]}"


def require_labels(labels: pd.DataFrame, owner: str) -> None:
    for column in ("identity", "level"):
        if column not in labels or labels[column].isna().any():
            raise InputError(
                f"{owner} must give each row's `identity` and `level`, but `{column}` is missing "
                "or has empty cells."
            )


def identity_names(labels: pd.DataFrame) -> pd.Series:
    """Identities that are numbered within their classes are told apart by the class."""
    names = labels["identity"].map(str)
    if "class" in labels and (labels["class"].groupby(names).nunique() > 1).any():
        return labels["class"].map(str) + "/" + names
    return names


def natural_ranks(labels: pd.Series) -> Indices:
    """The place of each label among the distinct ones."""
    texts = labels.map(str)
    return pd.Index(natsorted(sorted(set(texts)))).get_indexer(pd.Index(texts)).astype(np.int64)


def repeat_keys(values: NDArray[np.floating], repeats: pd.Series) -> tuple[Indices, Indices]:
    """For `lexsort`. Unnumbered repeats get an order that is arbitrary, but that depends neither
    on the file's order of rows nor on its type of number."""
    checksums = [zlib.crc32(row.astype(np.float64).data) for row in values]
    return np.array(checksums, np.int64), natural_ranks(repeats)


def sorted_levels(levels: Iterable[str]) -> list[str]:
    """The distinct ones: numbers by size, then words."""
    return sorted(natsorted(sorted(set(map(level_text, levels)))), key=_numbers_first)


def _numbers_first(level: str) -> float:
    value = level_value(level)
    return np.inf if isinstance(value, str) else value
