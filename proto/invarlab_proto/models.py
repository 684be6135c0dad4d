"""Asking the feature service about a model, which the gateway and the workers both do."""

from invarlab_core.settings import Settings
from invarlab_core.specs.unit_study import ModelSpec
from invarlab_proto.features.v1 import features_pb2, features_pb2_grpc
from invarlab_proto.rpc import calling

DEADLINE_SECONDS = 120


def describe_networks(
    model: ModelSpec, seeds: list[int], settings: Settings, wait_seconds: float
) -> list[features_pb2.ModelDescription]:
    address = settings.features_address
    with calling("feature service", address, settings, wait_seconds) as (channel, options):
        describe = features_pb2_grpc.FeaturesStub(channel).DescribeModel
        return [
            describe(
                features_pb2.DescribeModelRequest(
                    model=features_pb2.Model(name=model.name, weights=model.weights, seed=seed),
                    backend=model.backend,
                ),
                timeout=DEADLINE_SECONDS,
                **options,
            )
            for seed in seeds
        ]


def layer_shapes(description: features_pb2.ModelDescription) -> dict[str, list[int]]:
    return {layer.name: list(layer.shape) for layer in description.layers}
