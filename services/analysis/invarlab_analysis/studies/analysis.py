"""What an analysis is: work on each network, and a section of the report across them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from invarlab_analysis.report.sections import Section
from invarlab_analysis.stats.across_networks import Estimate, Test, estimate
from invarlab_analysis.stats.arrays import Floats
from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.network import Network
from invarlab_analysis.studies.pixels import Pixels
from invarlab_analysis.studies.shown import Shown
from invarlab_analysis.studies.stimuli import read_images
from invarlab_core.db.schema import Json
from invarlab_core.specs.models import ModelSpec
from invarlab_core.specs.unit_design import UnitDesign
from invarlab_core.specs.unit_layers import StudyLayers

# By table, the rows by model, layer, class, name and stimulus seed.
Summaries = Mapping[str, dict[tuple[object, ...], dict[str, Any]]]


@dataclass(frozen=True)
class LayerResults:
    """The results of one model's networks, for one layer and one stimulus seed."""

    run: StepRun
    design: UnitDesign
    model: ModelSpec
    layers: StudyLayers
    layer: str
    stimulus_seed: int
    shown: Mapping[str, Shown]
    load: Callable[[str], pd.DataFrame]
    summaries: Summaries

    def table(self, name: str, layers: Sequence[str] = ()) -> pd.DataFrame:
        """The rows about these networks, and those about no network, as the pixel control's are."""
        rows = self.load(name)
        ours = (rows["model"] == self.model.shown_as) & rows["layer"].isin(layers or [self.layer])
        if self.model.weights != "random":
            # A trained network has no seed, and grouping by one would drop it.
            rows = rows.assign(seed=rows["seed"].mask(ours, 0))
        return rows[(ours | rows["model"].isna()) & (rows["stimulus_seed"] == self.stimulus_seed)]

    def recorded(self, table: str, name: str, class_name: str | None) -> dict[str, Any] | None:
        """The row that `estimate` or `test` has recorded under that name, if any."""
        key = (self.model.shown_as, self.layer, class_name, name, self.stimulus_seed)
        return self.summaries[table].get(key)

    def at(self, layer: str) -> Self:
        return replace(self, layer=layer)

    def examples(
        self, set_name: str, classes: Sequence[str], scrambled: bool = False
    ) -> NDArray[np.uint8]:
        """(classes, levels, *image_shape): the first identity of each class."""
        shown = self.shown[set_name]
        rows = shown.manifest(self.run).rows(classes, scrambled)
        return read_images(self.run, shown.stimuli, rows[..., 0])

    def estimate(self, measure: str, class_name: str | None, values: Floats) -> Estimate:
        """The estimate across networks, which also goes into the `summary` table."""
        found = estimate(values)
        self._record("summary", measure, class_name, {"measure": measure, **vars(found)})
        return found

    def summarise(self, measure: str, rows: pd.DataFrame, column: str) -> dict[str, Estimate]:
        """`estimate` for each class."""
        return {
            str(name): self.estimate(measure, str(name), values.to_numpy(float))
            for name, values in rows.groupby("class", sort=False)[column]
        }

    def test(self, name: str, class_name: str | None, test: Test) -> Test:
        """Put a test across networks into the `tests` table."""
        self._record("tests", name, class_name, {"test": name, **vars(test)})
        return test

    def _record(
        self, table: str, name: str, class_name: str | None, columns: Mapping[str, Any]
    ) -> None:
        where = {"model": self.model.shown_as, "layer": self.layer, "class": class_name}
        row = {**where, **columns, "stimulus_seed": self.stimulus_seed}
        # Two analyses may state one measure, as `selectivity` and `hierarchy` do with counts.
        self.summaries[table][*where.values(), name, self.stimulus_seed] = row


def values_of(rows: pd.DataFrame, column: str, **where: object) -> Floats:
    """A column of the rows that have these values; None picks those that have no value."""
    chosen = np.ones(len(rows), bool)
    for name, value in where.items():
        cells = rows[name].to_numpy()
        chosen &= pd.isna(cells) if value is None else cells == value
    return rows[column].to_numpy()[chosen].astype(float)


@dataclass(frozen=True)
class Analysis:
    run: Callable[[Network], None] | None
    """None where all the work is in steps of its own."""
    report: Callable[[LayerResults], Sequence[Section]]
    methods: Callable[[Json, Json], str]
    """Its sentences in methods.md, from the resolved spec and the factor's axis."""
    on_pixels: Callable[[Pixels], None] | None = None
    """Its baseline, if its settings name `pixel_sets`."""
