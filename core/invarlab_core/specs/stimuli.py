"""A stimulus set: which views of which objects, and the recipe that finishes them."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from invarlab_core.specs.base import Distinct, Name, OneOrMore, Seed, Sha256, Spec
from invarlab_core.specs.transforms import FACTORS, FactorName

Azimuth = Annotated[float, Field(ge=-180, le=180)]
GreySd = Annotated[float, Field(gt=0, le=255)]
Aperture = Annotated[
    Literal["auto", "always", "never"],
    Field(description="A soft circular window; auto gives it to images that fill their frame"),
]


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
    colour: bool = Field(False, description="Keep the hues of images. Meshes have none")
    match_histograms: bool = True
    object_size: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The diameter of the circle around each object, in frame widths. By default "
        "what the camera gives, which is 1, but at most 0.5 where position or scale varies",
    )
    aperture: Aperture = "auto"
    distance: float = Field(
        2, ge=1.01, le=1000, description="In half-diagonals of the bounding box"
    )
    azimuth: Azimuth | None = Field(
        None, description="Unless it is the factor. By default 0, or 30 where light varies"
    )
    elevation: Annotated[float, Field(gt=-90, lt=90)] | None = Field(
        None, description="Unless it is the factor. By default 0, or 20 where light varies"
    )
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

    @property
    def camera_diameter(self) -> float:
        """Of the outline of a mesh's bounding sphere, in frame widths."""
        reach = math.sqrt(self.distance**2 - 1) * math.tan(math.radians(self.field_of_view / 2))
        return float(f"{1 / reach:.8g}")

    @property
    def image_shape(self) -> tuple[int, ...]:
        return (self.size, self.size, 3) if self.colour else (self.size, self.size)


class RandomLevels(Spec):
    within: OneOrMore[Annotated[float, Field(ge=0)]] = Field(
        description="For each value, one uniform draw per identity within that distance of the "
        "neutral level. For scale and contrast it is in octaves"
    )


class StimulusDesign(Spec):
    """Everything but the collection that determines a set's images."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] = Field(
        "stimuli", description="Part of each image's id, and so of its random draws"
    )
    classes: Distinct[Name]
    first_identity: int = Field(1, ge=1, description="Counted from 1, in natural order of name")
    n_identities: int = Field(ge=1)
    factor: FactorName = "azimuth"
    levels: Distinct[float] | RandomLevels
    scrambled: bool = Field(False, description="Add a scrambled twin of every image")
    recipe: Recipe = Recipe()
    seed: Seed = 0

    @model_validator(mode="after")
    def _levels_suit_the_factor(self) -> Self:
        if isinstance(self.levels, list):
            FACTORS[self.factor].require_levels(self.levels)
        else:
            FACTORS[self.factor].require_reach(max(self.levels.within))
        return self

    @property
    def level_column(self) -> str:
        """The manifest's column that tells an identity's views apart."""
        return "level" if isinstance(self.levels, list) else "within"

    @property
    def level_keys(self) -> list[float]:
        """The values of that column, in the order of an identity's views."""
        return self.levels if isinstance(self.levels, list) else self.levels.within

    @property
    def extremes(self) -> list[float]:
        """No image's level lies outside these."""
        if isinstance(self.levels, list):
            return [min(self.levels), max(self.levels)]
        return [FACTORS[self.factor].draw(max(self.levels.within), end) for end in (0, 1)]

    @property
    def diameter(self) -> float:
        """Of the circle around each object at the neutral level, in frame widths.

        It does not depend on the levels, so that all sets of a study show objects alike.
        """
        usual = min(self.recipe.camera_diameter, FACTORS[self.factor].view_size)
        return self.recipe.object_size or usual

    @property
    def n_images(self) -> int:
        return len(self.classes) * self.n_identities * len(self.level_keys) * (1 + self.scrambled)


class StimulusSetSpec(StimulusDesign):
    collection: Name = Field(description="A collection's id, or builtin:furniture")
