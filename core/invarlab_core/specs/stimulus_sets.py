"""The three ways to ask for a stimulus set, and which one a study's stimuli are."""

from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, TypeAdapter, model_validator

from invarlab_core.settings import Limits
from invarlab_core.specs.base import Name, Sha256
from invarlab_core.specs.checks import check_image_set, check_stimulus_set
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.image_sets import AsTheyAre, Transformed
from invarlab_core.specs.stimuli import StimulusDesign, StimulusSetSpec

Design = StimulusDesign | AsTheyAre | Transformed


class TransformedSetSpec(Transformed):
    name: Name | None = None
    collection: Name = Field(description="A collection's id, or builtin:furniture")


class ReadyMadeSetSpec(AsTheyAre):
    name: Name | None = None
    collection: Name | None = Field(None, description="The id of a collection of images")
    upload: Sha256 | None = Field(None, description="Or that of an uploaded zip of images")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.collection is None) == (self.upload is None):
            raise ValueError("give either `collection` or `upload`")
        return self


def _way(given: Any) -> str:
    keys = given.keys() if isinstance(given, dict) else vars(given).keys()
    if keys & {"factor", "levels", "n_identities", "recipe"}:
        return "[views]"
    return "[transformed]" if "transform" in keys else "[ready-made]"


AnySetSpec = Annotated[
    Annotated[StimulusSetSpec, Tag("[views]")]
    | Annotated[TransformedSetSpec, Tag("[transformed]")]
    | Annotated[ReadyMadeSetSpec, Tag("[ready-made]")],
    Discriminator(_way),
]
DESIGN = TypeAdapter[Design](Design)


def design_of(spec: dict[str, Any]) -> Design:
    """From a stimulus set's stored spec. Only a set of views draws its noise by its name."""
    left_out = {"collection", "upload", *["name"] * ("kind" in spec)}
    return DESIGN.validate_python({key: spec[key] for key in spec.keys() - left_out})


def count_images(design: Design, collection: CollectionSummary, limits: Limits) -> int:
    """Refuses a design that the collection cannot fill."""
    if isinstance(design, StimulusDesign):
        check_stimulus_set(design, collection, limits)
        return design.n_images
    return check_image_set(design, collection, limits)
