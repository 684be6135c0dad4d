"""The spec of a pattern study. Defaults are the design of Conwell & Alvarez (2020)."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from invarlab_core.levels import level_text, level_value
from invarlab_core.specs.base import Name, Seed
from invarlab_core.specs.columns import ColumnName, ManifestColumn
from invarlab_core.specs.image_sets import Presentation
from invarlab_core.specs.population_study import Ids, PopulationStudy
from invarlab_core.specs.transforms import FACTORS, Scale, Transform


class LevelColumn(ManifestColumn):
    """The column of a ready-made set's manifest that holds the levels, and what they mean."""

    column: ColumnName = "level"
    spacing: Scale | None = Field(None, description="Linear for numbers, nominal for words")


class PatternStudySpec(PopulationStudy):
    kind: Literal["pattern_invariance"]
    collection: Name | None = Field(None, description="The objects to transform; or give `stimuli`")
    transform: Transform = {"rotation": [0, 45, 90, 135, 180]}
    factor: LevelColumn | None = Field(
        None, description="In place of a transform: a column of the manifest of `stimuli`"
    )
    presentation: Presentation = Presentation()
    recordings: Ids = []
    reference: float | Name | None = Field(
        None, description="The level that others are compared with; by default the neutral one"
    )
    test_level: float | Name | None = Field(
        None, description="Of the published criterion; by default 90 for a rotation that has it"
    )
    across: Literal["from_reference", "same_level"] = Field(
        "from_reference", description="The level of an identity when it is compared with others"
    )
    normalise: Literal["none", "center", "zscore"] = "none"
    min_reliability: float | None = Field(
        None, ge=0, lt=1, description="Keeps recorded channels whose split-half r is above it"
    )
    likeness_includes_reference: bool = True
    high_region: Name | None = Field(None, description="The invariant region; by default LOC")
    low_region: Name | None = Field(None, description="The region without; by default EVC")
    basis_functions: int = Field(10, ge=4, le=40, description="The most that a GAM may use")
    bootstraps: int = Field(1000, ge=100, le=10_000)
    seed: Seed = Field(0, description="Of the bootstraps and splits")

    @property
    def factor_name(self) -> str | None:
        """The default transform says nothing about ready-made stimuli or recordings alone."""
        applies = self.collection or "transform" in self.model_fields_set
        return next(iter(self.transform)) if applies else None

    def spacing_among(self, levels: Sequence[str]) -> Scale:
        if self.factor_name:
            return FACTORS[self.factor_name].scale
        numbers = [each for each in map(level_value, levels) if not isinstance(each, str)]
        spacing = self.factor.spacing if self.factor else None
        if len(numbers) < len(levels):
            if spacing not in (None, "nominal"):
                raise ValueError(f"some levels are words, so `factor.spacing` cannot be {spacing}")
            return "nominal"
        if spacing == "logarithmic" and min(numbers) <= 0:
            raise ValueError("the levels of a logarithmic factor must be above 0")
        if spacing == "circular" and len({each % 360 for each in numbers}) < len(numbers):
            raise ValueError("two levels of the circular factor are the same angle")
        return spacing or "linear"

    def reference_among(self, levels: Sequence[str]) -> str:
        is_multiple = self.spacing_among(levels) == "logarithmic"
        neutral = FACTORS[self.factor_name].neutral if self.factor_name else int(is_multiple)
        reference = level_text(neutral if self.reference is None else self.reference)
        if reference not in levels:
            raise ValueError(
                f"there is no level {reference}: set `reference` to one of {', '.join(levels)}"
            )
        return reference

    def test_level_among(self, levels: Sequence[str]) -> str | None:
        others = [level for level in levels if level != self.reference_among(levels)]
        if self.test_level is None:
            return "90" if self.factor_name in ("rotation", "azimuth") and "90" in others else None
        if level_text(self.test_level) not in others:
            raise ValueError(f"`test_level` must be one of {', '.join(others)}")
        return level_text(self.test_level)

    @model_serializer(mode="wrap")
    def _without_unused_transform(self, dump: SerializerFunctionWrapHandler) -> Any:
        fields = dump(self)
        if not self.factor_name:
            fields.pop("transform", None)
        return fields

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.models and not self.recordings:
            raise ValueError("give models, recordings or both")
        if self.collection and self.stimuli:
            raise ValueError("give a collection to transform or ready-made stimuli, not both")
        if self.models and not (self.collection or self.stimuli):
            raise ValueError("models need a collection to transform, or ready-made stimuli")
        if self.factor and self.factor_name:
            raise ValueError("give `transform`, or `factor` for ready-made stimuli, not both")
        if (
            self.factor
            and not self.stimuli
            and (self.factor.column != "level" or self.factor.where)
        ):
            raise ValueError("factor.column and factor.where need ready-made stimuli")
        if self.presentation != Presentation() and not self.collection:
            raise ValueError("presentation needs a collection to transform")
        for setting in ("min_reliability", "high_region", "low_region"):
            if getattr(self, setting) is not None and not self.recordings:
                raise ValueError(f"{setting} needs recordings")
        if self.high_region and self.high_region == self.low_region:
            raise ValueError("high_region and low_region must differ")
        if self.factor_name:
            levels = [level_text(level) for level in self.transform[self.factor_name]]
            self.reference_among(levels)
            self.test_level_among(levels)
        return self
