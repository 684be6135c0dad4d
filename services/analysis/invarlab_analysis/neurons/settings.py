"""What a unit study's spec says about recorded neurons."""

from typing import Self

import numpy as np

from invarlab_core.hashing import item_seed
from invarlab_core.specs.base import Spec
from invarlab_core.specs.unit_axis import Level, titled
from invarlab_core.specs.unit_settings import Detection, Selectivity, UnitTypes
from invarlab_core.specs.unit_study import UnitStudySpec

ANALYSES = ("selectivity", "unit_types", "detection", "decoding")


class NeuronSettings(Spec):
    analyses: list[str]
    """Of ANALYSES. One that another builds on is reported too."""
    classes: list[str] | None
    targets: list[str] | None
    """Of classes, by default all."""
    levels: list[Level] | None
    """Only these, in this order. By default all: numbers by size, then words."""
    reference: Level | None
    """By default 0; without that, the middle number or the first word."""
    level_label: str
    logarithmic: bool
    """If so, the default reference is 1."""
    selectivity: Selectivity
    unit_types: UnitTypes
    detection: Detection
    """Its numbers of images are the most trials that are used."""
    seed: int

    @classmethod
    def of(cls, spec: UnitStudySpec) -> Self:
        column = spec.factor
        is_named = not column and bool(spec.transform or spec.collection)
        label = spec.transformation.label if is_named else "Level"
        spacing = column.spacing if column else is_named and spec.transformation.scale
        # Beside networks they get the analyses that those asked for build on, as the networks do.
        analyses = spec.with_needs(["selectivity", *spec.analyses])
        return cls(
            analyses=[n for n in ANALYSES if n in (analyses if spec.collection else spec.analyses)],
            classes=spec.classes,
            targets=spec.targets,
            levels=column.levels
            if column
            else spec.listed_levels and [*sorted(spec.listed_levels)],
            reference=column.reference if column else None,
            level_label=titled(column.column, column.unit) if column else label,
            logarithmic=spacing == "logarithmic",
            selectivity=spec.selectivity,
            unit_types=spec.unit_types,
            detection=spec.detection,
            seed=spec.stimuli.seed[0],
        )

    def rng(self, *names: str) -> np.random.Generator:
        return np.random.default_rng(item_seed(self.seed, "/".join(names)))
