"""The spec of a feature extraction."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from invarlab_core.specs.base import Distinct, Name, OneOrMore, Seed, Spec
from invarlab_core.specs.models import LayerChoice
from invarlab_core.specs.population_study import PopulationStudy

FileFormat = Literal["npz", "hdf5", "mat"]
Similarity = Literal["correlation", "cosine", "dot", "euclidean"]

_SHORTHAND: dict[str, dict[str, str]] = {
    "all": {},
    "mean": {"pool": "mean"},
    "max": {"pool": "max"},
    "cls": {"pool": "cls"},
    "similarity": {"similarity": "correlation"},
}


class Readout(Spec):
    """Units are chosen or pooled, then projected, and then compared between images."""

    units: Distinct[Annotated[int, Field(ge=0, lt=1 << 40, strict=True)]] | None = Field(
        None, description="Flat indices into the layer's shape, in C order"
    )
    pool: Literal["mean", "max", "cls"] | None = Field(
        None, description="Over positions or patch tokens; or the class token"
    )
    projection: int | None = Field(None, ge=1, le=1 << 20, description="To so many values")
    seed: Seed = Field(0, description="Of the projection")
    similarity: Similarity | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, given: Any) -> Any:
        if isinstance(given, str) and given not in _SHORTHAND:
            raise ValueError(
                f"give one of {', '.join(_SHORTHAND)}, or keys such as {{projection: 1000}}"
            )
        return _SHORTHAND[given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.units and self.pool:
            raise ValueError("give either units or pool")
        if self.seed and not self.projection:
            raise ValueError("seed is that of a projection; a network's is `seeds` in its model")
        return self


class FeaturesStudySpec(PopulationStudy):
    kind: Literal["features"]
    stimuli: Name = Field(description="The id of a stimulus set, or of a collection of images")
    layers: LayerChoice = ["last"]
    readout: Readout = Readout()
    formats: OneOrMore[FileFormat] = ["npz"]

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not self.models:
            raise ValueError("models: give at least one")
        if self.readout.pool and any(
            (each.layers or self.layers) == ["last"] for each in self.models
        ):
            raise ValueError(
                "a network's last layer seldom has positions or tokens to pool; name the `layers`, "
                "or ask for `blocks`"
            )
        return self
