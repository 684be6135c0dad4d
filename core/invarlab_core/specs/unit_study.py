"""The spec of a unit study. Defaults are the design of Cheon, Baek & Paik (2022)."""

import math
from statistics import NormalDist
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from invarlab_core.specs.base import Distinct, Name, OneOrMore, Seed, Spec
from invarlab_core.specs.models import CAFFE_ALEXNET, ModelSpec
from invarlab_core.specs.stimuli import Azimuth, Recipe
from invarlab_core.specs.sweeps import Sweepable

PUBLISHED_NETWORKS = 20

Alpha = Annotated[float, Field(gt=0, lt=1)]
Identities = Annotated[int, Field(ge=2, le=1_000_000, strict=True)]
AnalysisName = Literal[
    "selectivity",
    "clustering",
    "unit_types",
    "effective_range",
    "preferred_features",
    "connectivity",
    "hierarchy",
    "detection",
]
Range = Annotated[float, Field(ge=0, le=360)]


def _require_reachable(n: int, alpha: float, tails: int, setting: str) -> None:
    """Refuse samples so small that a rank-sum test fails even where they do not overlap."""
    z = (n * n / 2 - 0.5) / math.sqrt(n * n * (2 * n + 1) / 12)
    if tails * NormalDist().cdf(-z) >= alpha:
        raise ValueError(
            f"{n} identities cannot give p < {alpha:g} in a rank-sum test; raise {setting}"
        )


class UnitModel(ModelSpec):
    @model_validator(mode="before")
    @classmethod
    def _published_seeds(cls, given: Any) -> Any:
        given = ModelSpec.from_shorthand(given)
        if isinstance(given, dict) and given.get("weights") == "random":
            return {"seeds": list(range(PUBLISHED_NETWORKS))} | given
        return given

    @model_validator(mode="after")
    def _has_the_studys_layers(self) -> Self:
        if self.layers:
            raise ValueError("in a unit study, give `layers` once, for all models")
        return self


class Stimuli(Recipe):
    seed: OneOrMore[Seed] = Field(
        [0], description="With several, every network sees the stimuli of each"
    )

    @property
    def recipe(self) -> Recipe:
        return Recipe.model_validate(self.model_dump(exclude={"seed"}))


class Selectivity(Spec):
    identities: Identities = 200
    azimuth_within: float = Field(30, ge=0, le=180)
    alpha: Alpha = 0.001

    @model_validator(mode="after")
    def _can_be_significant(self) -> Self:
        _require_reachable(self.identities, self.alpha, 2, "selectivity.identities")
        return self


class UnitTypes(Spec):
    identities: Identities = 50
    azimuths: Annotated[Distinct[Azimuth], Field(min_length=2)] = [-60, -30, 0, 30, 60]
    alpha: Alpha = 0.05
    peak: Literal["maximum", "above_mean_plus_sd"] = "maximum"


class EffectiveRange(Spec):
    limit: float = Field(90, gt=0, lt=180, description="Azimuths run from -limit to limit")
    step: float = Field(15, ge=0.1)
    alpha: Alpha = 0.05
    held_out_identities: int = Field(50, ge=0, le=1_000_000, strict=True, description="0 for none")
    extreme_share: float = Field(0.3, gt=0, le=0.5, description="Of the widest and narrowest units")

    @model_validator(mode="after")
    def _is_testable(self) -> Self:
        if not math.isclose(self.limit / self.step, round(self.limit / self.step)):
            raise ValueError("limit must be a whole number of steps")
        if self.held_out_identities:
            setting = "effective_range.held_out_identities, or set it to 0"
            _require_reachable(self.held_out_identities, self.alpha, 1, setting)
        return self

    @property
    def azimuths(self) -> list[float]:
        steps = round(self.limit / self.step)
        return [round(self.step * level, 6) for level in range(-steps, steps + 1)]


class Clustering(Spec):
    perplexity: float = Field(50, ge=2)


class Probes(Spec):
    """+-amplitude exp(-d^2 / (2 sd^2)), 0 beyond the radius, at grid x grid centres, in pixels."""

    amplitude: float = Field(76.5, gt=0, le=255)
    sd: float = Field(5, ge=0.1)
    radius: float = Field(16, ge=1, le=1024)
    grid: int = Field(50, ge=2, le=256)
    first: float = Field(5, ge=0)
    last: float = Field(221, ge=0)


class PreferredFeatures(Spec):
    azimuths: tuple[Azimuth, Azimuth, Azimuth] = Field(
        (-60, 0, 60), description="Of the three specific groups"
    )
    iterations: int = Field(100, ge=1, le=10_000)
    gain: float = Field(10, gt=0)
    start: float = Field(127.5, ge=0, le=255)
    probes: Probes = Probes()
    mix_steps: int = Field(20, ge=1, le=200, description="Weights are multiples of 1 / mix_steps")
    blur: float = Field(3, gt=0, le=100, description="The s.d. in pixels, for the smoothed mix")
    per_network: bool = Field(False, description="An image for each network, not one for all")
    networks: int | None = Field(None, ge=1, description="Use only the first so many seeds")
    targets: Distinct[Name] | None = Field(None, description="Use only these of the targets")


class Connectivity(Spec):
    depth: int = Field(2, ge=1, description="How many convolutions to trace back")


class Hierarchy(Spec):
    layers: Distinct[Name] | None = Field(None, description="By default all of the model's")


class Detection(Spec):
    identities: Identities = Field(60, description="Of the target, and as many other images")
    train: Identities = Field(40, description="Of each; the rest are the test set")
    scrambled: int = Field(4, ge=0, description="How many of the other images are scrambled")
    ranges: Distinct[Range] = [0, 30, 60, 90, 120, 150, 180]
    varied_range: Range = Field(120, description="Where both trainings are tested")
    repeats: int = Field(50, ge=1, le=10_000)
    c: float = Field(1, gt=0, description="The SVM's penalty")
    flat_p: Alpha = Field(0.9, description="Above it a unit's best and worst class count as alike")
    responsive_share: float = Field(0.1, gt=0, le=1, description="Of the selectivity images")

    @model_validator(mode="after")
    def _can_be_split(self) -> Self:
        if not {0, self.varied_range} <= set(self.ranges) or self.varied_range == 0:
            raise ValueError("ranges must include 0 and varied_range, which must not be 0")
        if self.scrambled >= self.identities:
            raise ValueError("scrambled must be less than identities")
        if self.train >= self.identities:
            raise ValueError("train must be less than identities, to leave a test set")
        return self


class UnitStudySpec(Sweepable):
    kind: Literal["unit_invariance"]
    name: Name | None = None
    collection: Name = Field(description="A collection's id, or builtin:furniture")
    models: Annotated[list[UnitModel], Field(min_length=1)] = [UnitModel(name=CAFFE_ALEXNET)]
    layers: Distinct[Name] = ["relu5"]
    classes: Distinct[Name] | None = Field(None, description="All; of ModelNet10, all but bathtub")
    targets: Distinct[Name] | None = Field(
        None, description="Toilet, sofa and monitor where all three are classes; otherwise all"
    )
    analyses: Distinct[AnalysisName] = ["selectivity", "unit_types", "effective_range"]
    stimuli: Stimuli = Stimuli()
    selectivity: Selectivity = Selectivity()
    unit_types: UnitTypes = UnitTypes()
    effective_range: EffectiveRange = EffectiveRange()
    clustering: Clustering = Clustering()
    preferred_features: PreferredFeatures = PreferredFeatures()
    connectivity: Connectivity = Connectivity()
    hierarchy: Hierarchy = Hierarchy()
    detection: Detection = Detection()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        # Tables tell networks apart by model name and seed.
        if len({model.shown_as for model in self.models}) < len(self.models):
            raise ValueError(
                "models names one model twice; give it once with all its seeds, or add a `label`"
            )
        if "effective_range" in self.analyses:
            identities, alpha = self.selectivity.identities, self.effective_range.alpha
            _require_reachable(identities, alpha, 1, "selectivity.identities")
        if "detection" in self.analyses and 0 not in self.unit_types.azimuths:
            raise ValueError("detection needs 0 among unit_types.azimuths")
        if "preferred_features" in self.analyses:
            features = self.preferred_features
            if len(set(features.azimuths) & set(self.unit_types.azimuths)) < 3:
                raise ValueError("preferred_features.azimuths must be three of unit_types.azimuths")
            if not features.probes.first < features.probes.last < self.stimuli.size:
                raise ValueError("preferred_features.probes needs first < last < stimuli.size")
        return self
