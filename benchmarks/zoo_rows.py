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
from benchmarks.harness import PeakMemory, Row, require, timed, worst_error
from invarlab_proto.features.v1 import features_pb2

SURVEYED = ("resnet50", "vgg16", "mobilenet_v2")
# One of each further family of the survey, but for the slow DenseNet and ResNeXt.
SPREAD = ("alexnet", "squeezenet1_1", "googlenet", "shufflenet_v2_x1_0", "mnasnet0_5", "resnet34")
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
    error = worst_error(
        (rdm for _, found in runs for rdm in found), (rdm for each in plain for rdm in each.result)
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


def survey(_: Path) -> Iterator[Row]:
    images = pictures(40)
    with _warm_service() as (service, device):
        stimuli = service.put(images)
        with PeakMemory() as memory:
            ours, found = timed(
                lambda: [rdm for name in SPREAD for rdm in _rdms(service, name, stimuli)]
            )
    plain = baseline_zoo.measured(baseline_zoo.survey, SPREAD, images, device=device)
    error = worst_error(found, plain.result)
    agreement = require(error < 1e-4, f"worst of {len(found)} RDMs within {error:.1e}, on {device}")
    work = f"all-layer RDMs, {len(SPREAD)} smaller networks, 40 images"
    yield Row(work, ours, plain.seconds, 2, agreement, memory.bytes)


def one_layer(_: Path) -> Iterator[Row]:
    yield _one_layer("ResNet-50", "resnet50", "avgpool", 1000, cpu_target=2.5)


def transformer(_: Path) -> Iterator[Row]:
    """A GPU gets ten times the images, or it would time little but building the network."""
    yield _one_layer("ViT-S/16", "timm:vit_small_patch16_224", "head", 400, cuda_repeats=10)


def one_layer_tenfold(_: Path) -> Iterator[Row]:
    """For a GPU: two cores would take a quarter of an hour, so they get 1,000 images."""
    yield _one_layer("ResNet-50", "resnet50", "avgpool", 1000, cpu_target=2.5, cuda_repeats=10)


def flat_memory(_: Path) -> Iterator[Row]:
    """Ten times the images may take a tenth more memory, and eleven times as long."""
    seconds, peaks = [], []
    with _warm_service() as (service, device):
        thousand = service.put(pictures(1000))
        for repeats in (1, 10):
            stimuli = _repeated(thousand, repeats)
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


def _one_layer(
    title: str, name: str, layer: str, n_images: int, cpu_target: float = 2, cuda_repeats: int = 1
) -> Row:
    """A last layer, so that the baseline loses nothing by running the whole network."""
    images = pictures(n_images)
    with _warm_service(name) as (service, device):
        repeats, target = (cuda_repeats, 2.0) if device == "cuda" else (1, cpu_target)
        stimuli = _repeated(service.put(images), repeats)
        with PeakMemory() as memory:
            ours, (responses,) = timed(
                lambda: service.respond(service.request(_model(name), stimuli, [layer]), stimuli)
            )
    plain = baseline_zoo.measured(
        baseline_zoo.responses, name, layer, images, repeats, device=device, like=name
    )
    error = worst_error(responses, plain.result)
    agreement = require(error < 1e-4, f"worst image within {error:.1e}, on {device}")
    work = f"one layer of {title}, {len(responses):,} images"
    return Row(work, ours, plain.seconds, target, agreement, memory.bytes)


def _repeated(stimuli: Stimuli, repeats: int) -> Stimuli:
    return Stimuli(stimuli.keys * repeats, stimuli.ids * repeats)


@contextmanager
def _warm_service(name: str = "") -> Iterator[tuple[Service, str]]:
    """Its libraries and kernels are loaded, by a small network that no row uses."""
    with feature_service() as service:
        small, size = baseline_zoo.small_relative(name)
        model, stimuli = _model(small), service.put(pictures(2))
        model.preprocessing.size = size
        request = service.request(model, stimuli, ["all"])
        service.compare(request, stimuli)
        yield service, request.runtime.device


def _model(name: str) -> features_pb2.Model:
    drawn = features_pb2.Initialisation(scheme=baseline_zoo.SCHEME)
    given = features_pb2.Preprocessing(mean=baseline_zoo.MEAN, sd=baseline_zoo.SD)
    return features_pb2.Model(
        name=name, weights="random", initialisation=drawn, preprocessing=given
    )


def _rdms(service: Service, name: str, stimuli: Stimuli) -> list[Array]:
    found = service.compare(service.request(_model(name), stimuli, ["all"]), stimuli)
    return [products.correlation_distances() for products in found]


def _drain(service: Service, request: features_pb2.RespondRequest, stimuli: Stimuli) -> None:
    for _ in service.groups(request, stimuli):
        pass
