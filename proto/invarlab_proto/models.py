"""Calling the feature service, which the gateway and the workers both do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from invarlab_core.settings import Settings
from invarlab_core.specs.unit_design import Layer, Layers
from invarlab_core.specs.unit_study import ModelSpec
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


def describe_networks(
    model: ModelSpec, seeds: list[int], settings: Settings, wait_seconds: float
) -> list[features_pb2.ModelDescription]:
    with calling_features(settings, wait_seconds) as (features, options):
        return [
            features.DescribeModel(
                features_pb2.DescribeModelRequest(
                    model=features_pb2.Model(name=model.name, weights=model.weights, seed=seed),
                    backend=model.backend,
                ),
                timeout=DEADLINE_SECONDS,
                **options,
            )
            for seed in seeds
        ]


def layers_of(description: features_pb2.ModelDescription) -> Layers:
    return {each.name: Layer(tuple(each.shape), each.source or None) for each in description.layers}
