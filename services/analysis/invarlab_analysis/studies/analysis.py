"""What an analysis is: work on each network, and a section of the report across them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from invarlab_analysis.report.sections import Section
from invarlab_analysis.stats.across_networks import Estimate, estimate
from invarlab_analysis.studies.network import Network
from invarlab_analysis.tables import Tables
from invarlab_core.specs.unit_design import UnitDesign


@dataclass(frozen=True)
class LayerResults:
    """The results of one model's networks, for one layer and one stimulus seed."""

    design: UnitDesign
    model: str
    layer: str
    stimulus_seed: int
    load: Callable[[str], pd.DataFrame]
    summaries: Tables

    def table(self, name: str) -> pd.DataFrame:
        """The rows about these networks, and those about no network, as the pixel control's are."""
        rows = self.load(name)
        ours = (rows["model"] == self.model) & (rows["layer"] == self.layer)
        return rows[(ours | rows["model"].isna()) & (rows["stimulus_seed"] == self.stimulus_seed)]

    def at(self, layer: str) -> Self:
        return replace(self, layer=layer)

    def record(self, table: str, class_name: str, columns: Mapping[str, Any]) -> None:
        where = {"model": self.model, "layer": self.layer, "class": class_name}
        self.summaries.add(table, {**where, **columns, "stimulus_seed": self.stimulus_seed})

    def summarise(self, measure: str, rows: pd.DataFrame, column: str) -> dict[str, Estimate]:
        """Per class, the estimate across networks; it also goes into the `summary` table."""
        estimates = {
            str(name): estimate(values.to_numpy(float))
            for name, values in rows.groupby("class", sort=False)[column]
        }
        for name, each in estimates.items():
            self.record("summary", name, {"measure": measure, **vars(each)})
        return estimates


@dataclass(frozen=True)
class Analysis:
    run: Callable[[Network], None]
    report: Callable[[LayerResults], Section]
