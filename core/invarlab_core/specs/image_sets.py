"""Colour stimulus sets: a collection's images as they are, or its objects transformed."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from invarlab_core.specs.base import Distinct, Name, Seed, Spec
from invarlab_core.specs.models import Interpolation
from invarlab_core.specs.transforms import Transform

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

    classes: Distinct[Name] | None = Field(None, description="By default all")
    identities: Distinct[Name] | None = Field(None, description="By default all")
    per_class: int | None = Field(None, ge=1, description="Only the first so many of each class")
    size: Size = 224
    background: Literal["grey", "noise"] = "grey"
    repeats: int = Field(1, ge=1, le=1000, description="Images of each condition, on new noise")
    seed: Seed = 0

    @model_validator(mode="after")
    def _noise_is_repeated(self) -> Self:
        if (self.background == "noise") != (self.repeats > 1):
            raise ValueError("a noise background needs repeats, and only noise makes them differ")
        return self


class Transformed(Presentation):
    """Each identity at each level of one factor."""

    kind: Literal["transformed"] = "transformed"
    transform: Transform
