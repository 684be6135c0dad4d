"""The rows for zoo models, over gRPC. Both sides build their networks within the time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import baseline_zoo
from benchmarks.baseline_statistics import Array
from benchmarks.feature_service import Service, Stimuli, feature_service
from benchmarks.harness import PeakMemory, Row, require, timed
from invarlab_proto.features.v1 import features_pb2

SURVEYED = ("resnet50", "vgg16", "mobilenet_v2")
# The last, so that the baseline loses nothing by running the whole network.
MODEL, LAYER = "resnet50", "avgpool"
SIZE = 224


def all_layers(_: Path) -> Iterator[Row]:
    images = pictures(40)
    with _warm_service() as (service, device):
        stimuli, idle_bytes = service.put(images), service.process.memory_info().rss
        with PeakMemory() as memory:
            runs = [timed(partial(_rdms, service, name, stimuli)) for name in SURVEYED]
    plain = [
        baseline_zoo.measured(baseline_zoo.rdms, name, images, device=device) for name in SURVEYED
    ]
    error = max(
        _relative_error(actual, expected)
        for (_, found), theirs in zip(runs, plain, strict=True)
        for actual, expected in zip(found, theirs.result, strict=True)
    )
    largest = max(plain, key=lambda each: each.peak_bytes)
    growth = (memory.bytes - idle_bytes) / (largest.peak_bytes - largest.idle_bytes)
    times = ", ".join(
        f"{name} {ours[0]:.1f} against {theirs.seconds:.1f} s"
        for name, ours, theirs in zip(SURVEYED, runs, plain, strict=True)
    )
    agreement = require(
        error < 1e-4,
        f"worst RDM within {error:.1e}, on {device}; {times}; "
        f"memory {memory.bytes / largest.peak_bytes:.0%} of the baseline's "
        f"{largest.peak_bytes / 1e9:.2f} GB, or {growth:.0%} without each side's libraries",
    )
    ours, baseline = sum(seconds for seconds, _ in runs), sum(each.seconds for each in plain)
    target = 2 if device == "cuda" else 4
    yield Row(
        "all-layer RDMs, 3 networks, 40 images", ours, baseline, target, agreement, memory.bytes
    )


def one_layer(_: Path) -> Iterator[Row]:
    images = pictures(1000)
    with _warm_service() as (service, device):
        stimuli = service.put(images)
        with PeakMemory() as memory:
            ours, (responses,) = timed(
                lambda: service.respond(service.request(_model(MODEL), stimuli, [LAYER]), stimuli)
            )
    plain = baseline_zoo.measured(baseline_zoo.responses, MODEL, LAYER, images, device=device)
    error = max(map(_relative_error, responses, plain.result))
    agreement = require(error < 1e-4, f"worst image within {error:.1e}, on {device}")
    target = 2 if device == "cuda" else 2.5
    yield Row(
        "one layer of ResNet-50, 1,000 images", ours, plain.seconds, target, agreement, memory.bytes
    )


def flat_memory(_: Path) -> Iterator[Row]:
    """Ten times the images may take a tenth more memory, and eleven times as long."""
    seconds, peaks = [], []
    with _warm_service() as (service, device):
        thousand = service.put(pictures(1000))
        for repeats in (1, 10):
            stimuli = Stimuli(thousand.keys * repeats, thousand.ids * repeats)
            request = service.request(_model("resnet18"), stimuli, ["layer3"])
            with PeakMemory() as memory:
                seconds.append(timed(partial(_drain, service, request, stimuli))[0])
            peaks.append(memory.bytes)
    agreement = require(
        peaks[1] < 1.1 * peaks[0],
        f"{peaks[0] / 1e9:.2f} GB for 1,000 images, {peaks[1] / 1e9:.2f} for 10,000, on {device}",
    )
    yield Row(
        "layer3 of ResNet-18, 10,000 images",
        seconds[1],
        None,
        round(11 * seconds[0]),
        agreement,
        peaks[1],
    )


def pictures(n_images: int) -> Array:
    """Colour patches under noise. What an image shows does not change the time."""
    rng = np.random.default_rng(0)
    patches = (Image.fromarray(rng.integers(0, 200, (7, 7, 3), np.uint8)) for _ in range(n_images))
    smooth = np.array([each.resize((SIZE, SIZE), Image.Resampling.BILINEAR) for each in patches])
    smooth += rng.integers(0, 56, smooth.shape, np.uint8)
    return smooth


@contextmanager
def _warm_service() -> Iterator[tuple[Service, str]]:
    """Its libraries and kernels are loaded, by a small network that no row uses."""
    with feature_service() as service:
        model, stimuli = _model("resnet18"), service.put(pictures(2))
        model.preprocessing.size = 64
        request = service.request(model, stimuli, ["all"])
        service.compare(request, stimuli)
        yield service, request.runtime.device


def _model(name: str) -> features_pb2.Model:
    drawn = features_pb2.Initialisation(scheme=baseline_zoo.SCHEME)
    return features_pb2.Model(name=name, weights="random", initialisation=drawn)


def _rdms(service: Service, name: str, stimuli: Stimuli) -> list[Array]:
    found = service.compare(service.request(_model(name), stimuli, ["all"]), stimuli)
    return [products.correlation_distances() for products in found]


def _drain(service: Service, request: features_pb2.RespondRequest, stimuli: Stimuli) -> None:
    for _ in service.groups(request, stimuli):
        pass


def _relative_error(actual: Array, expected: Array) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
