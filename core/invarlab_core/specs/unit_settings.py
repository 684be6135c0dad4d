"""A unit study's analyses and their settings. Levels and distances left open follow the factor."""

import math
from collections.abc import Iterable
from statistics import NormalDist
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from invarlab_core.specs.base import Distinct, Name, Spec
from invarlab_core.specs.columns import GivenLevel, ManifestColumn
from invarlab_core.specs.image_sets import Fit
from invarlab_core.specs.models import LayerChoice
from invarlab_core.specs.unit_axis import Spacing

Alpha = Annotated[float, Field(gt=0, lt=1)]
Identities = Annotated[int, Field(ge=2, le=1_000_000, strict=True)]
HeldOut = Annotated[int, Field(ge=0, le=1_000_000, strict=True)]
Distance = Annotated[float, Field(ge=0)]
Step = Annotated[float, Field(gt=0)]
Levels = Annotated[Distinct[GivenLevel], Field(min_length=2, max_length=360)]


def is_reachable(n: int, alpha: float, tails: int) -> bool:
    """Whether a rank-sum test of two samples of n can succeed, if they do not overlap."""
    return (
        n > 1 and tails * NormalDist().cdf(-(n * n - 1) / (n * math.sqrt((2 * n + 1) / 3))) < alpha
    )


def require_reachable(n: int, alpha: float, tails: int, setting: str) -> None:
    if not is_reachable(n, alpha, tails):
        raise ValueError(
            f"{n} identities cannot give p < {alpha:g} in a rank-sum test; raise {setting}"
        )


class FactorColumn(ManifestColumn):
    """The column of a collection's manifest that says at which level each image is."""

    levels: Levels | None = Field(None, description="Only these; the order of ordinal ones")
    spacing: Spacing | None = Field(None, description="Linear for numbers, nominal for words")
    reference: GivenLevel | None = Field(
        None, description="0, or 1 if logarithmic; without that the middle level; the first nominal"
    )
    fit: Fit = "stretch"

    @model_validator(mode="after")
    def _order_is_given(self) -> Self:
        if self.spacing == "ordinal" and not self.levels:
            raise ValueError("an ordinal factor needs its `levels`, in order")
        return self


class AnalysisSettings(Spec):
    needs: ClassVar[tuple[str, ...]] = ()
    """The earlier analyses whose results or images it uses, besides `selectivity`."""
    pixel_sets: ClassVar[tuple[str, ...]] = ()
    """The stimulus sets that its baseline on raw pixels reads, if it has one."""


class Selectivity(AnalysisSettings):
    identities: Identities = 200
    within: Distance | None = Field(None, description="The jitter around the reference level")
    alpha: Alpha = 0.001
    held_out_identities: HeldOut | None = Field(
        None, description="0 for none; by default as for unit_types, or what is left"
    )
    held_out_alpha: Alpha = 0.05
    permutations: int = Field(20, ge=0, le=10_000, description="For the count by chance")
    false_discovery_rate: Alpha = 0.05

    @model_validator(mode="after")
    def _can_be_significant(self) -> Self:
        require_reachable(self.identities, self.alpha, 2, "selectivity.identities")
        if self.held_out_identities:
            setting = "selectivity.held_out_identities, or set it to 0"
            require_reachable(self.held_out_identities, self.held_out_alpha, 1, setting)
        return self


class UnitTypes(AnalysisSettings):
    identities: Identities = 50
    levels: Levels | None = None
    alpha: Alpha = 0.05
    peak: Literal["maximum", "above_mean_plus_sd"] = "maximum"
    margin: float = Field(
        0.5, gt=0, description="Of the equivalence test, as a share of a unit's class preference"
    )


class EffectiveRange(AnalysisSettings):
    pixel_sets = ("tuning",)

    limit: Step | None = Field(None, description="How far the default series of levels reaches")
    step: Step | None = None
    alpha: Alpha = 0.05
    held_out_identities: HeldOut = Field(50, description="0 for none")
    extreme_share: float = Field(0.3, gt=0, le=0.5, description="Of the widest and narrowest units")

    @model_validator(mode="after")
    def _is_testable(self) -> Self:
        if self.held_out_identities:
            setting = "effective_range.held_out_identities, or set it to 0"
            require_reachable(self.held_out_identities, self.alpha, 1, setting)
        return self


class Clustering(AnalysisSettings):
    pixel_sets = ("selectivity",)

    perplexity: float = Field(50, ge=2)


class Probes(Spec):
    """+-amplitude exp(-d^2 / (2 sd^2)), 0 beyond the radius, at grid x grid centres, in pixels."""

    amplitude: float = Field(76.5, gt=0, le=255)
    sd: float = Field(5, ge=0.1)
    radius: float = Field(16, ge=1, le=1024)
    grid: int = Field(50, ge=2, le=256)
    first: float = Field(5, ge=0)
    last: float = Field(221, ge=0)


class PreferredFeatures(AnalysisSettings):
    needs = ("unit_types",)

    levels: tuple[GivenLevel, GivenLevel, GivenLevel] | None = Field(
        None, description="Of the three specific groups"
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


class Connectivity(AnalysisSettings):
    needs = ("unit_types",)

    depth: int = Field(2, ge=1, description="How many convolutions to trace back")


class Hierarchy(AnalysisSettings):
    needs = ("unit_types",)

    layers: LayerChoice | None = Field(None, description="By default the model's blocks")


class Detection(AnalysisSettings):
    needs = ("unit_types",)
    pixel_sets = ("detection", "distractors")

    identities: Identities = Field(60, description="Of the target, and as many other images")
    train: Identities = Field(40, description="Of each; the rest are the test set")
    scrambled: int = Field(4, ge=0, description="How many of the other images are scrambled")
    ranges: Distinct[Distance] | None = Field(None, description="Whole widths, with 0 among them")
    varied_range: Step | None = Field(None, description="Where both trainings are tested")
    repeats: int = Field(50, ge=1, le=10_000)
    c: float = Field(1, gt=0, description="The SVM's penalty")
    flat_p: Alpha = Field(0.9, description="Above it a unit's best and worst class count as alike")
    responsive_share: float = Field(0.1, gt=0, le=1, description="Of the selectivity images")

    @model_validator(mode="after")
    def _can_be_split(self) -> Self:
        if self.scrambled >= self.identities:
            raise ValueError("scrambled must be less than identities")
        if self.train >= self.identities:
            raise ValueError("train must be less than identities, to leave a test set")
        return self


class Decoding(AnalysisSettings):
    pixel_sets = ("decoding",)

    identities: Identities = Field(30, description="Of each class")
    levels: Levels | None = Field(None, description="By default those of unit_types")


class Analyses(Spec):
    """Every analysis, in the order in which they run. The worker has a module of each name."""

    selectivity: Selectivity = Selectivity()
    clustering: Clustering = Clustering()
    unit_types: UnitTypes = UnitTypes()
    effective_range: EffectiveRange = EffectiveRange()
    preferred_features: PreferredFeatures = PreferredFeatures()
    connectivity: Connectivity = Connectivity()
    hierarchy: Hierarchy = Hierarchy()
    detection: Detection = Detection()
    decoding: Decoding = Decoding()

    def settings_of(self, name: str) -> AnalysisSettings:
        settings: AnalysisSettings = getattr(self, name)
        return settings

    def with_needs(self, names: Iterable[str]) -> list[str]:
        """These analyses and those that they build on, in order."""
        wanted = set(names)
        for name in reversed(Analyses.model_fields):
            if name in wanted:
                wanted.update(self.settings_of(name).needs)
        return [name for name in Analyses.model_fields if name in wanted]


if TYPE_CHECKING:
    AnalysisName = str
else:
    AnalysisName = Literal[*Analyses.model_fields]
