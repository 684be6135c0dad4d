"""From one subject's responses or RDMs in one region to its comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from invarlab_analysis.patterns.decoding import Decoded, plan_of
from invarlab_analysis.patterns.design import Design, natural_ranks, repeat_keys
from invarlab_analysis.patterns.layers import MIN_CORRELATED
from invarlab_analysis.recordings.recording import Part, Rdm, Responses, part_title
from invarlab_analysis.stats.arrays import Floats, Indices, mean_of_defined, ratio
from invarlab_analysis.stats.channels import normalised, split_half_reliability, unit_deviations
from invarlab_analysis.stats.decoding import decode_patterns
from invarlab_analysis.stats.pattern_comparisons import (
    Comparisons,
    Run,
    compare_means,
    compare_runs,
    split_half_self,
)
from invarlab_analysis.stats.products import Products
from invarlab_core.errors import InputError

_CACHED_VALUES = 1 << 16
NO_REPEATS = "the reference has no repeats, so self is taken as 1 and noise lowers the invariance"


@dataclass(frozen=True, eq=False)
class Subject:
    name: str | None
    comparisons: Comparisons
    decoded: Decoded
    compared: str
    """`between runs`, `averaged repeats`, `single patterns` or `RDM`."""
    note: str | None
    n_channels: int | None = None
    n_selected: float | None = None


def owner_of(part: Part) -> str:
    return f"The recording of {part_title(part.region, part.subject, None)}"


def compare_subject(parts: Sequence[Part], design: Design) -> Subject:
    if isinstance(parts[0], Responses) and len(parts) == 1:
        return _from_responses(parts[0], design)
    rdms = [part for part in parts if isinstance(part, Rdm)]
    if len(rdms) < len(parts):
        raise InputError(
            f"{owner_of(parts[0])} has both responses and RDMs. Give one.", "recordings"
        )
    return _from_rdms(rdms, design)


def _from_rdms(sessions: Sequence[Rdm], design: Design) -> Subject:
    """Sessions are averaged. Repeats within an RDM are compared with each other, as runs are."""
    matrices, repeated = [], False
    for rdm in sessions:
        if rdm.measure != "correlation":
            raise InputError(
                f"{owner_of(rdm)} is an RDM of {rdm.measure or 'unstated'} distances, and pattern "
                "invariance needs 1 - r. If that is what it holds, import it with `measure: "
                "correlation`; otherwise give the responses.",
                "recordings",
            )
        conditions = design.conditions(rdm.labels, owner_of(rdm))
        defined = np.isfinite(rdm.matrix)
        if design.repeats(conditions)[0].max() > 1:
            repeated = True
            np.fill_diagonal(defined, False)
        members = _averaging(conditions, np.arange(len(conditions)), len(conditions))[1]
        total, count = (
            members @ (members @ each).T
            for each in (np.where(defined, rdm.matrix, 0), 1.0 * defined)
        )
        matrices.append(ratio(total, count))
    distances = mean_of_defined(np.stack(matrices, axis=-1))
    own = np.broadcast_to(distances.diagonal()[: design.shape[1]], design.shape)
    noisy = repeated or bool((own > 0).any())
    comparisons = Comparisons.of_distances(
        distances, own if noisy else np.zeros(design.shape), design.same_level
    )
    present, rows = np.unique(conditions, return_index=True)
    plan = plan_of(design, present, sessions[-1].labels.iloc[rows])
    decoded = Decoded.of(plan, np.where(np.eye(len(distances), dtype=bool), 0, distances))
    return Subject(sessions[0].subject, comparisons, decoded, "RDM", None if noisy else NO_REPEATS)


def _from_responses(part: Responses, design: Design) -> Subject:
    trials = _Trials(part, design)
    n_channels = part.values.shape[1]
    if design.spec.min_reliability is None:
        folds = [(trials.order, np.arange(n_channels))]
    else:
        folds = trials.selected_folds(design.spec.min_reliability)
    n_selected = float(np.mean([len(channels) for _, channels in folds]))
    repeated = design.repeats(trials.conditions)[0].max() > 1
    compared = "averaged repeats" if repeated else "single patterns"
    note = None if repeated or trials.has_runs else NO_REPEATS
    if min(len(channels) for _, channels in folds) < MIN_CORRELATED:
        comparisons = Comparisons.undefined(*design.shape)
        note = "fewer than three channels" + " are reliable enough" * (len(folds) > 1)
    else:
        comparisons = Comparisons.mean([trials.compare(*fold) for fold in folds])
        if not (comparisons.pairs > 0).any():
            comparisons = Comparisons.undefined(*design.shape)
            note = "no two identities have patterns that can be compared and that differ"
        elif trials.has_runs and np.isnan(comparisons.own).all():
            note = "self needs the reference level in two runs"
    compared = "between runs" if trials.has_runs else compared
    decoded = trials.decoded(part.labels)
    return Subject(part.subject, comparisons, decoded, compared, note, n_channels, n_selected)


class _Trials:
    def __init__(self, part: Responses, design: Design) -> None:
        self.design, self.owner = design, owner_of(part)
        self.conditions = design.conditions(part.labels, self.owner)
        if part.labels["run"].isna().nunique() > 1:
            raise InputError(f"{self.owner} gives a `run` for only some rows.", "recordings")
        self.runs = natural_ranks(part.labels["run"])
        self.has_runs = bool(self.runs.any())
        values = np.ascontiguousarray(part.values, np.float64)
        self.values = normalised(values, design.spec.normalise)
        self.order = np.lexsort((*repeat_keys(values, part.labels["repeat"]), self.conditions))

    def compare(self, rows: Indices, channels: Indices) -> Comparisons:
        """`rows` are in the order of their conditions."""
        design = self.design
        if self.has_runs:
            runs = (rows[self.runs[rows] == run] for run in np.unique(self.runs[rows]))
            summed = (self._run(each, channels) for each in runs)
            return compare_runs(summed, design.shape, design.same_level)
        repeats = design.repeats(self.conditions[rows])
        own = np.zeros(design.shape)
        if repeats[0].max() > 1:
            by_identity = np.split(rows, np.cumsum(repeats[0]))[:-1]
            reference = [Products.of(self._patterns(each, channels)) for each in by_identity]
            own = split_half_self(reference, repeats, design.seed("splits"))
        means = self._means(rows, channels)[1].reshape(*design.shape, -1)
        return compare_means(means, own, design.same_level)

    def decoded(self, labels: pd.DataFrame) -> Decoded:
        order = self.order
        runs = self.runs[order] if self.has_runs else None
        plan = plan_of(self.design, self.conditions[order], labels.iloc[order], runs)
        if self.values.shape[1] < MIN_CORRELATED:
            return Decoded.of(plan, None)
        patterns = np.empty(self.values.shape)
        size = _CACHED_VALUES // self.values.shape[1] + 1
        for start in range(0, len(order), size):
            block = slice(start, start + size)
            patterns[block] = unit_deviations(self.values[order[block]], axis=1)
        if plan.split in ("run", "repeat"):
            # One trial without a spike says nothing, and should not cost the region its result.
            patterns[np.isnan(patterns[:, 0])] = 0
        return Decoded(plan, decode_patterns(patterns, plan))

    def selected_folds(self, threshold: float) -> list[tuple[Indices, Indices]]:
        """Each half of the runs or repeats, with the channels that are reliable in the other half.

        Channels chosen on the data that they are measured on would raise self by chance agreement.
        """
        rows, channels = self.order, np.arange(self.values.shape[1])
        conditions = pd.Series(self.conditions[rows])
        turn = (
            self.runs[rows]
            if self.has_runs
            else conditions.groupby(conditions).cumcount().to_numpy()
        )
        quarters = [self._means(rows[turn % 4 == quarter], channels) for quarter in range(4)]
        if any(len(present) < np.prod(self.design.shape) for present, _ in quarters):
            raise InputError(
                f"{self.owner} has too few {'runs' if self.has_runs else 'repeats'} for "
                "`min_reliability`: each condition needs four, two to choose channels and two to "
                "measure them. Leave the setting out, or choose channels on other data.",
                "min_reliability",
            )
        reliable = [
            split_half_reliability(quarters[half][1], quarters[half + 2][1]) > threshold
            for half in (0, 1)
        ]
        return [(rows[turn % 2 != half], channels[reliable[half]]) for half in (0, 1)]

    def _run(self, rows: Indices, channels: Indices) -> Run:
        patterns = self._patterns(rows, channels)
        present, weights = _averaging(self.conditions[rows], np.arange(len(rows)), len(rows))
        repeats = np.bincount(self.conditions[rows])[present].astype(float)
        power = patterns.var(axis=1)
        if len(present) == len(rows):
            return Run(present, patterns, repeats, np.zeros(len(rows)), power)
        means = weights @ patterns
        own = means.var(axis=1)
        return Run(present, means, repeats, repeats * (weights @ power - own), own)

    def _patterns(self, rows: Indices, channels: Indices) -> Floats:
        patterns = self.values[rows]
        return patterns if len(channels) == patterns.shape[1] else patterns.take(channels, axis=1)

    def _means(self, rows: Indices, channels: Indices) -> tuple[Indices, Floats]:
        """The conditions among these rows, and their mean patterns."""
        present, weights = _averaging(self.conditions[rows], rows, len(self.values))
        return present, (weights @ self.values)[:, channels]


def _averaging(conditions: Indices, rows: Indices, n_rows: int) -> tuple[Indices, sparse.csr_array]:
    present, places, counts = np.unique(conditions, return_inverse=True, return_counts=True)
    return present, sparse.csr_array((1 / counts[places], (places, rows)), (len(present), n_rows))
