"""Which networks a study runs, and which of their layers."""

import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from invarlab_core.specs.base import Distinct, Listed, Name, OneOrMore, Seed, Sha256, Spec

# It has no trained weights.
CAFFE_ALEXNET = "alexnet_caffe"

Backend = Literal["auto", "torch", "onnxruntime"]
Interpolation = Literal["bilinear", "bicubic"]
LayerChoice = Annotated[
    OneOrMore[Name],
    Field(description="Names, patterns such as `layer4.*`, `type:ReLU`, `blocks`, `last` or `all`"),
]
Positive = Annotated[float, Field(gt=0)]


class Initialisation(Spec):
    scheme: Literal["default", "lecun", "he", "xavier"] = Field(
        "default", description="`default` is the architecture's own"
    )
    distribution: Literal["normal", "uniform"] = "normal"
    gain: float = Field(1, gt=0, le=1000, description="Multiplies the weights")

    @model_validator(mode="after")
    def _distribution_has_a_scheme(self) -> Self:
        if self.scheme == "default" and self.distribution != "normal":
            raise ValueError("a distribution needs a scheme: lecun, he or xavier")
        return self


class Preprocessing(Spec):
    """The network gets (pixel / 255 - mean) / sd. What is not given follows the weights."""

    size: int | None = Field(None, ge=8, le=1024)
    interpolation: Interpolation | None = None
    mean: tuple[float, float, float] | None = None
    sd: tuple[Positive, Positive, Positive] | None = None


class ModelSource(Spec):
    """An architecture with its weights."""

    name: Name = Field(description="A name in the zoo, a model's id, or any name for an ONNX file")
    weights: Name | None = Field(
        None, description="`random`, named weights or an upload's id; by default the trained ones"
    )
    onnx: Sha256 | None = Field(None, description="The id of an uploaded ONNX file")
    initialisation: Initialisation = Initialisation()
    preprocessing: Preprocessing = Preprocessing()
    label: Name | None = Field(None, description="What results call it; by default its name")

    @property
    def checkpoint(self) -> str | None:
        return self.weights if re.fullmatch("[0-9a-f]{64}", self.weights or "") else None

    @property
    def shown_as(self) -> str:
        return self.label or self.name

    @model_validator(mode="before")
    @classmethod
    def _expanded(cls, given: Any) -> Any:
        return cls.from_shorthand(given)

    @staticmethod
    def from_shorthand(given: Any) -> Any:
        given = {"name": given} if isinstance(given, str) else given
        if isinstance(given, dict) and given.get("name") == CAFFE_ALEXNET:
            has_weights = any(given.get(key) for key in ("weights", "onnx", "checkpoints"))
            return given if has_weights else given | {"weights": "random"}
        return given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.onnx and self.weights:
            raise ValueError("an ONNX file holds its own weights")
        if self.onnx and None in (self.preprocessing.mean, self.preprocessing.sd):
            raise ValueError(
                "an ONNX file does not say how its images were normalised: give "
                "preprocessing.mean and preprocessing.sd, for pixels from 0 to 1"
            )
        if self.initialisation != Initialisation() and self.weights != "random":
            raise ValueError("initialisation needs `weights: random`")
        return self


class Checkpoint(Spec):
    at: int | float = Field(description="Its step or epoch")
    weights: Sha256 = Field(description="The id of the upload")


def _in_training_order(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    if len({each.at for each in checkpoints}) < len(checkpoints):
        raise ValueError("two checkpoints have the same `at`")
    return sorted(checkpoints, key=lambda each: each.at)


Checkpoints = Annotated[list[Checkpoint], Field(min_length=1), AfterValidator(_in_training_order)]


class ModelSpec(ModelSource):
    checkpoints: Checkpoints | None = Field(None, description="Weights in the course of training")
    seeds: Distinct[Seed] = Field([0], description="Of random weights; each makes a network")
    layers: LayerChoice | None = Field(None, description="In place of the study's")
    backend: Backend = "auto"
    precision: Literal["float32", "bfloat16", "float16"] = "float32"

    @model_validator(mode="after")
    def _seeds_change_something(self) -> Self:
        if self.seeds != [0] and self.weights != "random":
            raise ValueError("seeds need `weights: random`")
        if self.checkpoints and (self.weights or self.onnx):
            raise ValueError("checkpoints take the place of `weights` or `onnx`")
        return self


def _told_apart(models: list[ModelSpec]) -> list[ModelSpec]:
    # Tables tell networks apart by name, kind of weights and seed.
    networks = Counter(
        (
            model.shown_as,
            "checkpoint" if model.checkpoint or model.checkpoints else model.weights,
            seed,
        )
        for model in models
        for seed in model.seeds
    )
    for (name, _, _), count in networks.items():
        if count > 1:
            raise ValueError(f"results could not tell two {name!r} apart; give one a `label`")
    return models


Models = Annotated[list[ModelSpec], Listed, AfterValidator(_told_apart)]
