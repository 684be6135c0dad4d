"""A network, and what runs it. A study fixes this when it starts."""

from collections.abc import Sequence
from typing import Any, Self

from google.protobuf.json_format import ParseDict
from pydantic import BaseModel

from invarlab_analysis.step_run import StepRun
from invarlab_core.specs.models import ModelSpec
from invarlab_core.specs.unit_design import Layers
from invarlab_proto.features.v1 import features_pb2
from invarlab_proto.models import as_json, describe_network, layers_of, model_message


class NetworkIdentity(BaseModel):
    model: str
    weights: str
    seed: int
    training: str
    family: str
    weights_hash: str
    preprocessing: dict[str, Any]
    runtime: dict[str, Any]
    request: dict[str, Any]
    """The model as the feature service is asked for it."""

    @classmethod
    def describe(
        cls, run: StepRun, model: ModelSpec, seed: int, layers: Sequence[str]
    ) -> tuple[Self, Layers]:
        found = describe_network(model, seed, layers, run.project, run.settings)
        identity = cls(
            model=model.shown_as,
            weights=found.weights,
            seed=seed,
            training=found.training,
            family=found.family,
            weights_hash=found.weights_hash,
            preprocessing=as_json(found.preprocessing),
            runtime=as_json(found.runtime),
            request=as_json(model_message(model, seed)),
        )
        return identity, layers_of(found)

    @property
    def computation(self) -> list[Any]:
        """All that determines its responses to an image; its label does not."""
        return [self.weights_hash, self.preprocessing, self.runtime]

    @property
    def model_message(self) -> features_pb2.Model:
        return ParseDict(self.request, features_pb2.Model())

    @property
    def runtime_message(self) -> features_pb2.Runtime:
        return features_pb2.Runtime(**self.runtime)

    @property
    def provenance(self) -> dict[str, Any]:
        """Its row of the `networks` table."""
        prepared = self.preprocessing
        return {
            **self.model_dump(exclude={"preprocessing", "runtime", "request"}),
            "seed": self.seed if self.weights == "random" else None,
            "architecture": self.request["name"],
            "input_size": prepared["size"],
            "interpolation": prepared["interpolation"],
            **{
                f"input_{name}": " ".join(f"{value:g}" for value in prepared[name])
                for name in ("mean", "sd")
            },
            **self.runtime,
        }

    def asked_for(
        self, project: str, shard_keys: Sequence[str], readouts: Sequence[features_pb2.Readout]
    ) -> features_pb2.RespondRequest:
        return features_pb2.RespondRequest(
            project=project,
            model=self.model_message,
            runtime=self.runtime_message,
            weights_hash=self.weights_hash,
            shard_keys=shard_keys,
            readouts=readouts,
        )
