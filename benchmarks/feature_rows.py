"""The rows that call the feature service over gRPC, as a worker does."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from benchmarks import baseline_network, baseline_probes
from benchmarks.baseline_statistics import Array
from benchmarks.feature_service import Service, feature_service
from benchmarks.harness import PeakMemory, Row, require, timed, worst_error
from benchmarks.science_rows import selectivity_images
from invarlab_core.shards import SHARD_IMAGES
from invarlab_features.engine import Probes
from invarlab_proto.features.v1 import features_pb2

N_UNITS, GAIN = 43_264, 10
MODEL = features_pb2.Model(name="alexnet_caffe", weights="random", seed=0)


def refine(service: Service, runtime: features_pb2.Runtime, image: Array, units: Array) -> Array:
    request = features_pb2.RefineImageRequest(
        members=[features_pb2.Member(model=MODEL, units=features_pb2.Units(indices=units))],
        runtime=runtime,
        layer="relu5",
        image=image.tobytes(),
        probes=features_pb2.Probes(**asdict(Probes())),
        gain=GAIN,
    )
    refined = service.features.RefineImage(request, **service.options)
    return np.frombuffer(refined.image).reshape(image.shape)


def network(folder: Path) -> Iterator[Row]:
    images = selectivity_images(folder)
    with feature_service() as service:
        few, stimuli = service.put(images[:SHARD_IMAGES]), service.put(images)
        service.respond(service.request(MODEL, few, ["relu5"]), few)
        request = service.request(MODEL, stimuli, ["relu5"])
        with PeakMemory() as memory:
            ours, responses = timed(lambda: [part for *_, part in service.groups(request, stimuli)])
    device = request.runtime.device
    baseline_network.responses(images[:64], 0, device=device)
    baseline, plain = timed(lambda: baseline_network.responses(images, 0, device=device))
    error = worst_error([np.concatenate(responses)], [plain])
    agreement = require(error < 1e-4, f"relative error {error:.1e}, on {device}")
    target = 2 if device == "cuda" else 3
    yield Row(f"{len(images):,} images to relu5", ours, baseline, target, agreement, memory.bytes)


def preferred_features(_: Path) -> Iterator[Row]:
    """The second of the 100 iterations, for a group of 100 units from all over the layer."""
    units = np.sort(np.random.default_rng(0).choice(N_UNITS, 100, replace=False))
    with feature_service() as service:
        runtime = service.describe(MODEL, ["relu5"]).runtime
        image = refine(service, runtime, np.full((227, 227), 127.5), units)
        with PeakMemory() as memory:
            ours, refined = timed(lambda: refine(service, runtime, image, units))
    device = runtime.device
    baseline_probes.probe_responses(image, 0, "relu5", units, Probes(grid=4), device)
    baseline, plain = timed(
        lambda: baseline_probes.refine(image, 0, "relu5", units, Probes(), GAIN, device)
    )
    error = float(np.linalg.norm(refined - plain) / np.linalg.norm(plain - image))
    agreement = require(error < 1e-3, f"the image's change within {error:.1e}, on {device}")
    target = 2 if device == "cuda" else 10
    yield Row("feature image, 5,000 probes", ours, baseline, target, agreement, memory.bytes)
