"""Calling the feature service, which the gateway and the workers both do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message

from invarlab_core.settings import Settings
from invarlab_core.specs.models import ModelSource, ModelSpec
from invarlab_core.specs.unit_design import Layer, Layers
from invarlab_proto.features.v1 import features_pb2, features_pb2_grpc
from invarlab_proto.rpc import calling

DEADLINE_SECONDS = 120


@contextmanager
def calling_features(
    settings: Settings, wait_seconds: float = 60
) -> Iterator[tuple[features_pb2_grpc.FeaturesStub, dict[str, Any]]]:
    address = settings.features_address
    with calling("feature service", address, settings, wait_seconds) as (channel, options):
        yield features_pb2_grpc.FeaturesStub(channel), options


def model_message(model: ModelSource, seed: int = 0) -> features_pb2.Model:
    given = model.model_dump(
        mode="json", include=set(ModelSource.model_fields) - {"label"}, exclude_none=True
    )
    return ParseDict(given, features_pb2.Model(seed=seed))


def as_json(message: Message) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True)


def list_layers(
    model: ModelSource, layers: Sequence[str], project: str, settings: Settings
) -> features_pb2.LayerList:
    request = features_pb2.ListLayersRequest(
        project=project, model=model_message(model), layers=layers
    )
    with calling_features(settings, wait_seconds=10) as (features, options):
        return features.ListLayers(request, timeout=DEADLINE_SECONDS, **options)


def describe_network(
    model: ModelSpec, seed: int, layers: Sequence[str], project: str, settings: Settings
) -> features_pb2.ModelDescription:
    request = features_pb2.DescribeModelRequest(
        project=project,
        model=model_message(model, seed),
        layers=layers,
        backend=model.backend,
        precision=model.precision,
    )
    with calling_features(settings) as (features, options):
        return features.DescribeModel(request, **options)


def layers_of(description: features_pb2.ModelDescription | features_pb2.LayerList) -> Layers:
    return {
        each.name: Layer(tuple(each.shape), each.source or None, each.layout)
        for each in description.layers
    }
