"""One subject's neurons in one region, with each trial's place in the design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from natsort import natsorted

from invarlab_analysis.neurons.settings import NeuronSettings
from invarlab_analysis.patterns.design import (
    identity_names,
    natural_ranks,
    repeat_keys,
    sorted_levels,
)
from invarlab_analysis.patterns.subjects import owner_of
from invarlab_analysis.recordings.recording import Part, Rdm
from invarlab_analysis.stats.arrays import Responses
from invarlab_core.errors import InputError
from invarlab_core.levels import level_text, level_value
from invarlab_core.specs.checks import require_known


@dataclass(frozen=True, eq=False)
class Population:
    region: str
    subject: str | None
    simulated: bool
    owner: str
    """As an error names it."""
    channels: Sequence[str]
    values: Responses
    """(trials, neurons)."""
    trials: pd.DataFrame
    """`class`, `identity`, `level` and `run`, counted from 0. Repeats are in order."""
    classes: Sequence[str]
    targets: Sequence[str]
    levels: Sequence[str | float]
    """Empty if the recording has none; every trial is then at level 0."""
    reference: int

    @classmethod
    def of(cls, part: Part, simulated: bool, settings: NeuronSettings) -> Self:
        owner = owner_of(part)
        if isinstance(part, Rdm):
            raise InputError(
                f"{owner} is an RDM, and a unit study needs each neuron's responses. Give those, "
                "or use a pattern or RSA study.",
                "recordings",
            )
        labels = _labels(part.labels, owner)
        classes = _chosen(labels["class"], settings.classes, "class", "classes")
        if len(classes) < 2:
            raise InputError(f"{owner} needs two classes or identities, or more.", "recordings")
        require_known(settings.targets or [], classes, "recorded class", "targets")
        levels = _levels(labels["level"], settings)
        kept = labels["class"].isin(classes) & (labels["level"].isin(levels) | (not levels))
        labels, values = labels[kept], part.values[kept.to_numpy()]
        trials = pd.DataFrame(
            {
                "class": pd.Index(classes).get_indexer(pd.Index(labels["class"])),
                "identity": natural_ranks(labels["identity"]),
                "level": pd.Index(levels).get_indexer(pd.Index(labels["level"])) if levels else 0,
                "run": natural_ranks(labels["run"]),
            }
        )
        _require_crossed(trials, labels, levels, owner)
        repeats = repeat_keys(values, labels["repeat"])
        order = np.lexsort((*repeats, *trials.to_numpy().T[::-1]))
        return cls(
            part.region,
            part.subject,
            simulated,
            owner,
            part.channels,
            np.ascontiguousarray(values[order], np.float32),
            trials.iloc[order].reset_index(drop=True),
            classes,
            settings.targets or classes,
            list(map(level_value, levels)),
            _reference(levels, settings),
        )

    def row(self, name: str | None, columns: Mapping[str, Any]) -> dict[str, Any]:
        """A network's columns, with the region as the model."""
        who = {"model": self.region, "seed": None, "layer": None}
        of_class = {} if name is None else {"class": name}
        return {**who, **of_class, **columns, "subject": self.subject, "simulated": self.simulated}


def _labels(given: pd.DataFrame, owner: str) -> pd.DataFrame:
    labels = given.reset_index(drop=True)
    if labels["identity"].isna().all() and labels["level"].isna().all():
        labels = labels.assign(identity=labels["id"])
    for name in ("identity", "class", "level", "run"):
        empty = labels[name].isna()
        if empty.any() and (name == "identity" or not empty.all()):
            raise InputError(f"{owner} must give `{name}` for every row.", "recordings")
    labels = labels.assign(identity=identity_names(labels))
    return (
        labels if labels["class"].nunique() > 1 else labels.assign(**{"class": labels["identity"]})
    )


def _chosen(cells: pd.Series, wanted: Sequence[str] | None, noun: str, field: str) -> list[str]:
    found = natsorted(sorted(set(cells)))
    require_known(wanted or [], found, f"recorded {noun}", field)
    return [name for name in found if not wanted or name in wanted]


def _levels(cells: pd.Series, settings: NeuronSettings) -> list[str]:
    found = sorted_levels(cells.dropna())
    wanted = list(map(level_text, settings.levels or []))
    require_known(wanted, found, "recorded level", "levels")
    values = map(level_value, wanted or found)
    if settings.logarithmic and any(isinstance(each, str) or each <= 0 for each in values):
        raise InputError("The recorded levels of a logarithmic factor must be above 0.", "levels")
    return wanted or found


def _reference(levels: list[str], settings: NeuronSettings) -> int:
    if settings.reference is not None:
        require_known([level_text(settings.reference)], levels, "recorded level", "reference")
        return levels.index(level_text(settings.reference))
    if (neutral := "1" if settings.logarithmic else "0") in levels:
        return levels.index(neutral)
    return 0 if any(isinstance(level_value(each), str) for each in levels) else len(levels) // 2


def _require_crossed(
    trials: pd.DataFrame, labels: pd.DataFrame, levels: list[str], owner: str
) -> None:
    """Otherwise a neuron that prefers a level would seem to prefer the class shown there."""
    shown = trials.groupby("identity")["level"].transform("nunique").to_numpy()
    if (short := shown < len(levels)).any():
        name = labels["identity"][short].iloc[0]
        present = set(labels["level"][labels["identity"] == name])
        missing = next(level for level in levels if level not in present)
        raise InputError(
            f"{owner} must have every identity at every level, but lacks {name!r} at {missing}. "
            "Add it, or leave out that identity or level.",
            "recordings",
        )
