"""The spec of a unit study. Defaults are the design of Cheon, Baek & Paik (2022)."""

import math
from statistics import NormalDist
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from invarlab_core.specs.base import Distinct, Name, Seed, Spec
from invarlab_core.specs.stimuli import Azimuth, Recipe

Alpha = Annotated[float, Field(gt=0, lt=1)]
Identities = Annotated[int, Field(ge=2, le=1_000_000, strict=True)]
AnalysisName = Literal["selectivity", "unit_types", "effective_range"]


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _require_reachable(n: int, alpha: float, tails: int, setting: str) -> None:
    """Refuse samples so small that a rank-sum test fails even where they do not overlap."""
    z = (n * n / 2 - 0.5) / math.sqrt(n * n * (2 * n + 1) / 12)
    if tails * NormalDist().cdf(-z) >= alpha:
        raise ValueError(
            f"{n} identities cannot give p < {alpha:g} in a rank-sum test; raise {setting}"
        )


class ModelSpec(Spec):
    name: Name
    weights: Name = "random"
    seeds: Distinct[Seed] = list(range(20))
    backend: Literal["auto", "torch", "onnxruntime"] = "auto"


class Stimuli(Recipe):
    seed: Annotated[
        Distinct[Seed], BeforeValidator(_as_list, json_schema_input_type=Seed | list[Seed])
    ] = Field([0], description="With several, every network sees the stimuli of each")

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


class UnitStudySpec(Spec):
    kind: Literal["unit_invariance"]
    name: Name | None = None
    collection: Name = Field(description="A collection's id, or builtin:furniture")
    models: Annotated[list[ModelSpec], Field(min_length=1)] = [ModelSpec(name="alexnet_caffe")]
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

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        # Tables tell networks apart by model name and seed.
        if len({model.name for model in self.models}) < len(self.models):
            raise ValueError("models names one model twice; give it once, with all its seeds")
        if "effective_range" in self.analyses:
            identities, alpha = self.selectivity.identities, self.effective_range.alpha
            _require_reachable(identities, alpha, 1, "selectivity.identities")
        return self
