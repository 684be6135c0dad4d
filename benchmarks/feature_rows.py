"""The rows that call the feature service over gRPC, as a worker does."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import baseline_network, baseline_probes
from benchmarks.baseline_statistics import Array
from benchmarks.harness import PeakMemory, Row, empty_home, require, timed
from benchmarks.science_rows import selectivity_images
from invarlab.stack.environment import embedded_environment
from invarlab.stack.processes import start_service, stop_service
from invarlab_analysis.studies.network import response_arrays
from invarlab_core.settings import Settings
from invarlab_core.shards import SHARD_IMAGES, empty_shard, shard_keys, write_shard
from invarlab_core.store import Store
from invarlab_features.engine import Probes
from invarlab_proto.features.v1 import features_pb2, features_pb2_grpc
from invarlab_proto.models import calling_features

N_UNITS, GAIN = 43_264, 10
MODEL = features_pb2.Model(name="alexnet_caffe", weights="random", seed=0)


@dataclass(frozen=True)
class Service:
    features: features_pb2_grpc.FeaturesStub
    options: dict[str, Any]
    runtime: features_pb2.Runtime
    store: Store

    def respond(self, keys: list[str]) -> list[Array]:
        request = features_pb2.RespondRequest(
            project="default",
            model=MODEL,
            runtime=self.runtime,
            shard_keys=keys,
            readouts=[features_pb2.Readout(layer="relu5")],
        )
        arrays = response_arrays(self.features.Respond(request, **self.options), [N_UNITS])
        return [values for _, _, values in arrays]

    def refine(self, image: Array, units: Array) -> Array:
        request = features_pb2.RefineImageRequest(
            members=[features_pb2.Member(model=MODEL, units=features_pb2.Units(indices=units))],
            runtime=self.runtime,
            layer="relu5",
            image=image.tobytes(),
            probes=features_pb2.Probes(**asdict(Probes())),
            gain=GAIN,
        )
        refined = self.features.RefineImage(request, **self.options)
        return np.frombuffer(refined.image).reshape(image.shape)


@contextmanager
def feature_service() -> Iterator[Service]:
    with empty_home() as home:
        home.runtime.mkdir()
        environment = embedded_environment(home, 0)
        names = ("store_url", "service_token", "features_address")
        settings = Settings.model_validate({n: environment[f"INVARLAB_{n.upper()}"] for n in names})
        process = start_service("features", environment, home.log("features"))
        try:
            with calling_features(settings) as (features, options):
                request = features_pb2.DescribeModelRequest(model=MODEL)
                runtime = features.DescribeModel(request, **options).runtime
                yield Service(features, options, runtime, Store(settings.store_url, "default"))
        finally:
            stop_service(process)


def network(folder: Path) -> Iterator[Row]:
    images = selectivity_images(folder)
    keys = shard_keys("bench", len(images))
    with feature_service() as service:
        for key, start in zip(keys, range(0, len(images), SHARD_IMAGES), strict=True):
            pixels = images[start : start + SHARD_IMAGES]
            shard = empty_shard([str(start + n) for n in range(len(pixels))], pixels.shape[1])
            shard["pixels"] = pixels
            write_shard(service.store, key, shard)
        service.respond(keys[:1])
        with PeakMemory() as memory:
            ours, responses = timed(lambda: service.respond(keys))
    device = service.runtime.device
    baseline_network.responses(images[:64], 0, device=device)
    baseline, plain = timed(lambda: baseline_network.responses(images, 0, device=device))
    error = float(np.linalg.norm(np.concatenate(responses) - plain) / np.linalg.norm(plain))
    agreement = require(error < 1e-4, f"relative error {error:.1e}, on {device}")
    yield Row(f"{len(images):,} images to relu5", ours, baseline, 3, agreement, memory.bytes)


def preferred_features(_: Path) -> Iterator[Row]:
    """The second of the 100 iterations, for a group of 100 units from all over the layer."""
    units = np.sort(np.random.default_rng(0).choice(N_UNITS, 100, replace=False))
    with feature_service() as service:
        image = service.refine(np.full((227, 227), 127.5), units)
        with PeakMemory() as memory:
            ours, refined = timed(lambda: service.refine(image, units))
    device = service.runtime.device
    baseline_probes.probe_responses(image, 0, "relu5", units, Probes(grid=4), device)
    baseline, plain = timed(
        lambda: baseline_probes.refine(image, 0, "relu5", units, Probes(), GAIN, device)
    )
    error = float(np.linalg.norm(refined - plain) / np.linalg.norm(plain - image))
    agreement = require(error < 1e-3, f"the image's change within {error:.1e}, on {device}")
    yield Row("feature image, 5,000 probes", ours, baseline, 10, agreement, memory.bytes)
