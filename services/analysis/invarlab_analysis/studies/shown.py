"""The images that an analysis asks for, and their places in a stored set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from invarlab_analysis.stats.arrays import Indices
from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.ready_made import Crossing
from invarlab_analysis.studies.stimuli import AnySet
from invarlab_core.hashing import content_key
from invarlab_core.levels import level_text
from invarlab_core.specs.unit_axis import Axis
from invarlab_core.specs.unit_design import Views
from invarlab_core.specs.unit_settings import FactorColumn


@dataclass(frozen=True)
class Manifest:
    """A set's image ids. Responses are kept in this order, so places here are their rows."""

    ids: list[str]
    _places: dict[tuple[str, bool], Indices]

    def rows(self, classes: Sequence[str], scrambled: bool = False) -> Indices:
        """(classes, levels, identities), with levels in order."""
        return np.array([self._places[name, scrambled] for name in classes])


class Shown(BaseModel):
    """Rendered views have a set to themselves. Ready-made ones are picked from all the images."""

    views: Views
    stimuli: AnySet
    axis: Axis
    column: FactorColumn | None
    seed: int

    @property
    def key(self) -> str:
        return content_key(self.stimuli.key, self.model_dump(mode="json", exclude={"stimuli"}))

    def manifest(self, run: StepRun) -> Manifest:
        (table,) = run.tables_of([self.stimuli.key], "manifest")
        images = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
        if self.column:
            picked = Crossing(images, self.column).pick(self.views, self.axis, self.seed)
            places = {(name, False): rows for name, rows in picked.items()}
        else:
            places = _rendered_places(images, self.views)
        return Manifest([image["id"] for image in images], places)


def _rendered_places(images: list[dict[str, Any]], views: Views) -> dict[tuple[str, bool], Indices]:
    column, levels = (
        ("level", views.levels)
        if isinstance(views.levels, list)
        else ("within", views.levels.within)
    )
    places: dict[tuple[str, bool], dict[float, list[int]]] = defaultdict(dict)
    for place, image in enumerate(images):
        places[image["class"], image["scrambled"]].setdefault(image[column], []).append(place)
    rows = {}
    for group, by_level in places.items():
        by_text = {level_text(level): found for level, found in by_level.items()}
        rows[group] = np.array([by_text[level_text(level)] for level in levels])
    return rows
