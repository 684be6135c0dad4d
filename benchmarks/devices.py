"""Whether a CUDA GPU gives the CPU's numbers: the same requests to a feature service on each."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import feature_rows
from benchmarks.baseline_statistics import Array
from benchmarks.feature_service import Service, feature_service
from benchmarks.harness import require, worst_error
from benchmarks.zoo_rows import pictures
from invarlab_proto.features.v1 import features_pb2

TOLERANCE = 1e-4
N_IMAGES = 40


def agreement(_: Path) -> Iterator[str]:
    checks: dict[str, Callable[[Service], list[Array]]] = {
        "alexnet_caffe, every layer": partial(_responses, "alexnet_caffe", "all"),
        "alexnet_caffe, a feature image": _feature_image,
        "ResNet-50, every block": partial(_responses, "resnet50", "blocks"),
        "ViT-Tiny, every block": partial(_responses, "timm:vit_tiny_patch16_224", "blocks"),
        "ResNet-18, RDMs of every layer": partial(_rdms, "resnet18"),
    }
    with feature_service(device="cpu") as cpu, feature_service(device="cuda") as cuda:
        yield f"{cuda.describe(feature_rows.MODEL, ['relu5']).runtime.device_name} against the CPU"
        for work, check in checks.items():
            error = worst_error(check(cuda), check(cpu))
            yield require(error < TOLERANCE, f"    {work}: the worst within {error:.1e}")


def _responses(name: str, layers: str, service: Service) -> list[Array]:
    stimuli = service.put(pictures(N_IMAGES))
    if name == "alexnet_caffe":
        grey = np.random.default_rng(0).integers(0, 256, (N_IMAGES, 227, 227), np.uint8)
        stimuli = service.put(grey)
    model = features_pb2.Model(name=name, weights="random")
    return service.respond(service.request(model, stimuli, [layers]), stimuli)


def _rdms(name: str, service: Service) -> list[Array]:
    stimuli, model = (
        service.put(pictures(N_IMAGES)),
        features_pb2.Model(name=name, weights="random"),
    )
    found = service.compare(service.request(model, stimuli, ["all"]), stimuli)
    return [products.correlation_distances() for products in found]


def _feature_image(service: Service) -> list[Array]:
    """Its change in one iteration."""
    start, units = np.full((227, 227), 127.5), np.arange(0, feature_rows.N_UNITS, 433)
    runtime = service.describe(feature_rows.MODEL, ["relu5"]).runtime
    return [feature_rows.refine(service, runtime, start, units) - start]
