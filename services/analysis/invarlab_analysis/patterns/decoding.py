"""Cross-level decoding in a pattern study: its plans, and its two tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from invarlab_analysis.patterns.design import Design
from invarlab_analysis.patterns.rows import Sources, repeated
from invarlab_analysis.stats.arrays import Floats, Indices
from invarlab_analysis.stats.decoding import Decoding, decode
from invarlab_analysis.stats.decoding_plan import Plan, plan_decoding
from invarlab_analysis.tables import Tables

# Of a network, so that the table grows with neither its depth nor the square of the levels.
MAX_CELLS = 1000
_UNDEFINED = "a pattern is constant or missing, or no pair of levels can be tested"


@dataclass(frozen=True, eq=False)
class Decoded:
    plan: Plan
    found: Decoding

    @classmethod
    def of(cls, plan: Plan, distances: Floats | None) -> Self:
        """From 1 - r, which is half the squared distance between patterns scaled to length 1."""
        return cls(plan, decode(np.full((), np.nan) if distances is None else -distances, plan))


def plan_of(
    design: Design, conditions: Indices, labels: pd.DataFrame, runs: Indices | None = None
) -> Plan:
    """`labels` has a row for each of `conditions`."""
    levels, identities = np.divmod(conditions, len(design.identities))
    return plan_decoding(identities, levels, labels.get("class"), runs)


class DecodingRows:
    """Every source gets a summary. Evenly spaced ones, and the last defined, get their cells."""

    def __init__(
        self, design: Design, results: Sequence[Decoded] = (), limited: bool = False
    ) -> None:
        self._design, self._step = design, 1
        self._room = max(1, MAX_CELLS // len(design.levels) ** 2) if limited else np.inf
        self._summaries: list[dict[str, Any]] = []
        self._spaced: dict[int, Decoding] = {}
        self._last: dict[int, Decoding] = {}
        self.extend(results)

    def extend(self, results: Sequence[Decoded]) -> None:
        for each in results:
            place, found = len(self._summaries), each.found
            summary = {name: values[0] for name, values in found.summary_columns().items()}
            way = {"decoded": each.plan.decoded, "split": each.plan.split}
            self._summaries.append(summary | way)
            if np.isfinite(found.across.value):
                self._last = {place: found}
            self._spaced[place] = found
            self._step *= 1 + (place // self._step >= self._room)
            self._spaced = {at: kept for at, kept in self._spaced.items() if at % self._step == 0}

    def add_to(
        self, tables: Tables, sources: Sources, subjects: Sequence[str | None] | None = None
    ) -> None:
        summary = pd.DataFrame(self._summaries)
        tables.add(
            "decoding_summary",
            {
                **sources.columns(1, subject=repeated(subjects, 1)),
                **{name: summary[name].to_numpy() for name in summary.columns},
                **sources.remarks((len(summary),), {_UNDEFINED: summary["across"].isna()}),
            },
        )
        for place, found in sorted((self._spaced | self._last).items()):
            one = slice(place, place + 1)
            layers, indices = sources.layers, sources.layer_indices
            who = replace(
                sources, layers=layers and layers[one], layer_indices=indices and indices[one]
            )
            tables.add(
                "decoding",
                {
                    **who.columns(1, subject=subjects[place] if subjects else None),
                    **found.cell_columns(self._design.level_values),
                    "simulated": sources.simulated,
                },
            )
