"""Colour stimulus sets: a collection's images as they are, or its objects transformed."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from invarlab_core.specs.base import Distinct, Name, Seed, Spec
from invarlab_core.specs.models import Interpolation
from invarlab_core.specs.stimuli import Aperture
from invarlab_core.specs.transforms import FACTORS, Transform

Size = Annotated[int, Field(ge=8, le=1024)]
Fit = Annotated[Literal["stretch", "pad", "crop"], Field(description="How an image is made square")]


class AsTheyAre(Spec):
    """Every image of a collection, resized once from its own size to a network's."""

    kind: Literal["as_they_are"] = "as_they_are"
    size: Size = 224
    interpolation: Interpolation = "bilinear"
    fit: Fit = "stretch"


class Presentation(Spec):
    """Which objects are transformed, and what they are shown on."""

    # Images are often named by number, which YAML reads as one.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    classes: Distinct[Name] | None = Field(None, description="By default all")
    identities: Distinct[Name] | None = Field(None, description="By default all")
    per_class: int | None = Field(None, ge=1, description="Only the first so many of each class")
    size: Size = 224
    object_size: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The diameter of the circle around each object, in frame widths. By default "
        "0.9, or 0.4 where position or scale varies",
    )
    aperture: Aperture = "auto"
    azimuth: float = Field(30, ge=-360, le=360, description="Of meshes, unless it is the factor")
    elevation: float = Field(20, ge=-89, le=89, description="Of meshes, unless it is the factor")
    match_histograms: bool = Field(
        False, description="Give all objects one histogram of luminance, and keep their hues"
    )
    background: Literal["grey", "noise"] = "grey"
    repeats: int = Field(1, ge=1, le=1000, description="Images of each condition, on new noise")
    seed: Seed = 0

    @model_validator(mode="after")
    def _noise_is_repeated(self) -> Self:
        if (self.background == "noise") != (self.repeats > 1):
            raise ValueError("a noise background needs repeats, and only noise makes them differ")
        return self

    @model_validator(mode="after")
    def _one_way_to_choose(self) -> Self:
        if self.identities and self.per_class:
            raise ValueError("give `identities` or `per_class`, not both")
        return self


class Transformed(Presentation):
    """Each identity at each level of one factor."""

    kind: Literal["transformed"] = "transformed"
    transform: Transform

    @property
    def factor(self) -> str:
        return next(iter(self.transform))

    @property
    def levels(self) -> list[float]:
        """In the order of the set's images."""
        return sorted(self.transform[self.factor])

    @property
    def extremes(self) -> list[float]:
        return [self.levels[0], self.levels[-1]]

    @property
    def diameter(self) -> float:
        """Of the circle around each object before it is transformed, in frame widths."""
        return self.object_size or FACTORS[self.factor].object_size


ImageDesign = AsTheyAre | Transformed
