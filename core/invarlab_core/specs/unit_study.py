"""The spec of a unit study. Defaults are the design of Cheon, Baek & Paik (2022)."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from invarlab_core.specs import unit_settings as settings
from invarlab_core.specs.base import Distinct, Name, OneOrMore, Seed
from invarlab_core.specs.models import CAFFE_ALEXNET, LayerChoice, ModelSpec
from invarlab_core.specs.population_study import Ids
from invarlab_core.specs.stimuli import Recipe
from invarlab_core.specs.sweeps import Sweepable
from invarlab_core.specs.transforms import FACTORS, Factor, FactorName, Transform

PUBLISHED_NETWORKS = 20
MAX_LEVELS = 360

NamedOrListed = Annotated[
    Annotated[FactorName, Tag("[name]")] | Annotated[Transform, Tag("[levels]")],
    Discriminator(lambda given: "[name]" if isinstance(given, str) else "[levels]"),
]


class UnitModel(ModelSpec):
    @model_validator(mode="before")
    @classmethod
    def _published_seeds(cls, given: Any) -> Any:
        given = ModelSpec.from_shorthand(given)
        if isinstance(given, dict) and given.get("weights") == "random":
            return {"seeds": list(range(PUBLISHED_NETWORKS))} | given
        return given


class Stimuli(Recipe):
    seed: OneOrMore[Seed] = Field(
        [0], description="With several, every network sees the stimuli of each"
    )

    @property
    def recipe(self) -> Recipe:
        return Recipe.model_validate(self.model_dump(exclude={"seed"}))


class _Outline(Sweepable):
    kind: Literal["unit_invariance"]
    name: Name | None = None
    collection: Name | None = Field(None, description="A collection's id, or builtin:furniture")
    transform: NamedOrListed | None = Field(
        None, description="A factor, alone or with its levels; by default azimuth"
    )
    factor: settings.FactorColumn | None = Field(
        None, description="In place of a transform: a column of the manifest of ready-made images"
    )
    models: list[UnitModel] = [UnitModel(name=CAFFE_ALEXNET)]
    layers: LayerChoice | None = Field(None, description="By default each model's last block")
    recordings: Ids = []
    classes: Distinct[Name] | None = Field(None, description="All; of ModelNet10, all but bathtub")
    targets: Distinct[Name] | None = Field(
        None, description="Toilet, sofa and monitor where all three are classes; otherwise all"
    )
    analyses: Distinct[settings.AnalysisName] = ["selectivity", "unit_types", "effective_range"]
    stimuli: Stimuli = Stimuli()


class UnitStudySpec(settings.Analyses, _Outline):
    @property
    def transformation(self) -> Factor:
        """What is varied, unless the images are ready-made."""
        given = self.transform or "azimuth"
        return FACTORS[given if isinstance(given, str) else next(iter(given))]

    @property
    def listed_levels(self) -> list[float] | None:
        return next(iter(self.transform.values())) if isinstance(self.transform, dict) else None

    def tuning_levels(self) -> list[float]:
        if self.listed_levels:
            return self.listed_levels
        factor = self.transformation
        limit = self.effective_range.limit or factor.default_limit
        step = self.effective_range.step or factor.step
        if not (limit / step <= MAX_LEVELS and math.isclose(limit / step, round(limit / step))):
            raise ValueError(
                f"effective_range.limit ({limit:g}) must be a whole number of steps, up to "
                f"{MAX_LEVELS}"
            )
        factor.require_reach(limit)
        factor.require_levels(levels := factor.series(limit, step))
        return levels

    @model_validator(mode="before")
    @classmethod
    def _recordings_need_no_model(cls, given: Any) -> Any:
        is_alone = isinstance(given, dict) and not given.get("collection")
        return {"models": []} | given if is_alone else given

    @model_validator(mode="after")
    def _has_something_to_measure(self) -> Self:
        if not self.collection and (self.models or not self.recordings):
            raise ValueError("give a `collection` to show to models, or `recordings` alone")
        if self.collection and not self.models:
            raise ValueError("a `collection` needs models; leave it out to study recordings alone")
        # Tables tell networks apart by model name and seed.
        if len({model.shown_as for model in self.models}) < len(self.models):
            raise ValueError(
                "models names one model twice; give it once with all its seeds, or add a `label`"
            )
        return self

    @model_validator(mode="after")
    def _has_one_series_of_levels(self) -> Self:
        if self.transform and self.factor:
            raise ValueError("give `transform` to vary objects, or `factor` for ready-made images")
        is_spaced = self.effective_range.limit or self.effective_range.step
        if is_spaced and (self.factor or self.listed_levels):
            raise ValueError("effective_range takes no limit or step where the levels are listed")
        if self.factor and self.stimuli.recipe != Recipe(size=self.stimuli.size):
            raise ValueError("ready-made images are shown as they are: `stimuli` takes no recipe")
        neutral = self.transformation.neutral
        if neutral not in self.tuning_levels() and self.collection:
            raise ValueError(f"transform needs {neutral:g}, the reference, among its levels")
        return self

    @model_validator(mode="after")
    def _analyses_can_run(self) -> Self:
        if "effective_range" in self.analyses:
            identities, alpha = self.selectivity.identities, self.effective_range.alpha
            settings.require_reachable(identities, alpha, 1, "selectivity.identities")
        probes = self.preferred_features.probes
        if "preferred_features" in self.analyses and not (
            probes.first < probes.last < self.stimuli.size
        ):
            raise ValueError("preferred_features.probes needs first < last < stimuli.size")
        return self
