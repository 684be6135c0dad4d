"""The tables that networks, pixels and regions share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from invarlab_analysis.patterns.design import Design
from invarlab_analysis.stats.pattern_comparisons import Comparisons
from invarlab_analysis.stats.pattern_draws import MIN_RESAMPLED, Drawn, jackknife_counts
from invarlab_analysis.stats.pattern_intervals import Summary
from invarlab_analysis.tables import Tables

_UNDEFINED = "a pattern is constant or missing"
_NOISE = "self is not reliably above across, so invariance is undefined"
_TWO = "intervals of gap and invariance need three identities"


@dataclass(frozen=True)
class Sources:
    """Some layers of one network, the pixels, a region's subjects, or a region."""

    source: str
    notes: Sequence[str | None]
    """One for each of them."""
    seed: int | None = None
    weights: str | None = None
    layers: Sequence[str] | None = None
    layer_indices: Sequence[int] | None = None
    simulated: bool = False

    def columns(self, rows_each: int, **leading: Any) -> dict[str, Any]:
        """`leading` comes between the seed and the layer, where `similarity` has its subject."""
        return {
            "source": self.source,
            "seed": self.seed,
            **leading,
            "layer": repeated(self.layers, rows_each),
            "layer_index": repeated(self.layer_indices, rows_each),
            "weights": self.weights,
        }

    def remarks(self, shape: tuple[int, ...], reasons: Mapping[str, Any]) -> dict[str, Any]:
        """Each row's note is its source's own, and the first reason that holds for it."""
        own = repeated(self.notes, int(np.prod(shape[1:]))).reshape(shape)
        notes = np.full(shape, None)
        for reason, holds in reversed(list(reasons.items())):
            notes[np.broadcast_to(holds, shape)] = reason
        # An unresolved layer lacks everything, for the one reason that it already gives.
        both = own.astype(bool) & notes.astype(bool) & (self.layers is None)
        notes[both] = own[both] + "; " + notes[both]
        notes = np.where(own.astype(bool) & ~both, own, notes)
        return {"simulated": self.simulated, "note": notes.ravel()}


def repeated(values: Sequence[Any] | None, times: int) -> Any:
    return None if values is None else np.repeat(np.array(values, object), times)


def add_similarity(
    tables: Tables,
    design: Design,
    sources: Sources,
    comparisons: Comparisons,
    subjects: Sequence[str | None] | None = None,
) -> None:
    n, n_levels, n_identities = shape = comparisons.within.shape
    each = n_levels * n_identities
    across = Drawn.of(comparisons, np.ones((n_identities, 1))).across[..., 0]
    who = sources.columns(each, subject=repeated(subjects, each))
    later = {name: who.pop(name) for name in ("weights", "layer_index")}
    tables.add(
        "similarity",
        {
            **who,
            "identity": design.identities * (n * n_levels),
            "level": np.tile(repeated(design.level_values, n_identities), n),
            "within": 1 - comparisons.within.ravel(),
            "across": 1 - across.ravel(),
            "self": 1 - comparisons.own.ravel(),
            **later,
            **sources.remarks(
                shape, {_UNDEFINED: np.isnan(comparisons.within + across + comparisons.own)}
            ),
        },
    )


def add_layers(tables: Tables, design: Design, sources: Sources, layers: Comparisons) -> Summary:
    add_similarity(tables, design, sources, layers)
    summary = Summary.of(Drawn.of(layers, jackknife_counts(design.shape[1])), layers.named)
    add_summary(tables, design, sources, summary)
    return summary


def add_summary(tables: Tables, design: Design, sources: Sources, summary: Summary) -> None:
    n, n_levels = shape = summary.n.shape
    compared = np.arange(n_levels) > 0
    criterion = (summary.criterion == 1).astype(object)
    criterion[np.isnan(summary.criterion) | ~compared] = None
    lost, incomplete = summary.lost_in_noise, summary.n < design.shape[1]
    two = design.shape[1] < MIN_RESAMPLED
    tables.add(
        "curves",
        {
            **sources.columns(n_levels),
            "level": design.level_values * n,
            "n_identities": summary.n.ravel(),
            **summary.within.columns("within"),
            **summary.across.columns("across"),
            "self": summary.self_similarity.ravel(),
            "criterion": criterion.ravel(),
            **summary.invariance.where(compared).columns("invariance"),
            "accuracy": np.where(compared, summary.accuracy.value, np.nan).ravel(),
            **sources.remarks(shape, {_NOISE: lost & compared, _UNDEFINED: incomplete, _TWO: two}),
        },
    )
    tested = criterion[:, design.levels.index(design.test_level)] if design.test_level else None
    tables.add(
        "invariance",
        {
            **sources.columns(1),
            **summary.invariance[:, 0].columns("invariance"),
            **summary.gap[:, 0].columns("gap"),
            **summary.accuracy[:, 0].columns("accuracy"),
            "chance": 1 / design.shape[1],
            "criterion": tested,
            **sources.remarks(
                (n,), {_NOISE: lost[:, 0], _UNDEFINED: incomplete.any(axis=1), _TWO: two}
            ),
        },
    )
