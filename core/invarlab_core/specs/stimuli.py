"""A stimulus set: which views of which meshes, and the recipe that finishes them."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from invarlab_core.specs.base import Distinct, Name, OneOrMore, Seed, Sha256, Spec

Azimuth = Annotated[float, Field(ge=-180, le=180)]
GreySd = Annotated[float, Field(gt=0, le=255)]


class Background(Spec):
    """Random phases under (1 + (fx/corner_x)^2 + (fy/corner_y)^2)^-exponent, or a photograph's."""

    photograph: Sha256 | None = Field(None, description="The id of an uploaded image")
    corner_x: float = Field(12, ge=0.01, description="Cycles per image")
    corner_y: float = Field(6, ge=0.01, description="Cycles per image")
    exponent: float = Field(0.7, ge=0, le=4)
    sd: GreySd = 48.5


class Scramble(Spec):
    tiles: int = Field(6, ge=2, le=16, description="Tiles along each side")
    min_cover: float = Field(0.3, ge=0, lt=1, description="The share that makes a tile object")
    keep: float = Field(0.5, ge=0, le=1, description="The share of object tiles that stay")


class Recipe(Spec):
    size: int = Field(227, ge=32, le=1024)
    distance: float = Field(
        2, ge=1.01, le=1000, description="In half-diagonals of the bounding box"
    )
    elevation: float = Field(0, gt=-90, lt=90)
    field_of_view: float = Field(60, gt=0, lt=180)
    ambient: float = Field(0.3, ge=0, le=1)
    light: Literal["camera"] | tuple[float, float, float] = Field(
        "camera",
        description="Or a world-fixed direction toward the light: (right, up, front) at azimuth 0",
    )
    mean: float = Field(127.5, gt=0, lt=255)
    object_sd: GreySd = 25.5
    image_sd: GreySd = 51
    background: Background = Background()
    scramble: Scramble = Scramble()

    @model_validator(mode="after")
    def _light_has_a_direction(self) -> Self:
        if self.light != "camera" and not any(self.light):
            raise ValueError("light must not be (0, 0, 0)")
        return self

    @model_validator(mode="after")
    def _object_fits_the_frame(self) -> Self:
        reach = math.sin(math.radians(self.field_of_view / 2))
        # The defaults fit exactly, but sin(30 degrees) rounds to just under 1/2.
        if self.distance * reach < 1 - 1e-9:
            widest = math.ceil(200 * math.degrees(math.asin(1 / self.distance)) - 1e-9) / 100
            raise ValueError(
                f"at distance {self.distance:g} a field_of_view of {self.field_of_view:g} would "
                f"crop objects: raise the distance, or use a field_of_view of at least {widest:g}"
            )
        return self


class RandomAzimuth(Spec):
    within: OneOrMore[Annotated[float, Field(ge=0, le=180)]] = Field(
        description="Per identity, one uniform draw in +-within for each value"
    )


class StimulusDesign(Spec):
    """Everything but the meshes that determines a set's images."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] = Field(
        "stimuli", description="Part of each image's id, and so of its random draws"
    )
    classes: Distinct[Name]
    first_identity: int = Field(1, ge=1, description="Counted from 1, in natural order of name")
    n_identities: int = Field(ge=1)
    azimuths: Distinct[Azimuth] | RandomAzimuth
    scrambled: bool = Field(False, description="Add a scrambled twin of every image")
    recipe: Recipe = Recipe()
    seed: Seed = 0

    @property
    def level_column(self) -> str:
        """The manifest's column that tells an identity's views apart."""
        return "azimuth" if isinstance(self.azimuths, list) else "within"

    @property
    def levels(self) -> list[float]:
        return self.azimuths if isinstance(self.azimuths, list) else self.azimuths.within

    @property
    def n_images(self) -> int:
        return len(self.classes) * self.n_identities * len(self.levels) * (1 + self.scrambled)


class StimulusSetSpec(StimulusDesign):
    collection: Name = Field(description="A collection's id, or builtin:furniture")
