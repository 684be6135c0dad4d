"""A zoo model as a lab would run it: eager PyTorch with hooks. It shares only the weights."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import psutil
import torch
from torch import Tensor, nn

from benchmarks.baseline_statistics import Array
from benchmarks.harness import PeakMemory, timed
from invarlab_core.settings import usable_cores
from invarlab_features.zoo.interface import Initialisation, ModelChoice
from invarlab_features.zoo.zoo import Zoo

Result = TypeVar("Result")

BATCH_SIZE = 32
MEAN, SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# With their own initialisation some networks collapse, and any two RDMs of zeros agree.
SCHEME = "he"


def rdms(name: str, images: Array, device: str) -> list[Array]:
    """1 - r for each call of a leaf module, dropout apart."""
    network, outputs = _network(name, device), list[Tensor]()
    for module in network.modules():
        if not (list(module.children()) or isinstance(module, nn.Dropout)):
            module.register_forward_hook(partial(_keep, outputs))
    with torch.inference_mode():
        network(_normalised(images, device))
    return [1 - np.corrcoef(output.flatten(1).cpu().numpy()) for output in outputs]


def survey(names: Sequence[str], images: Array, device: str) -> list[Array]:
    return [rdm for name in names for rdm in rdms(name, images, device)]


def responses(name: str, layer: str, images: Array, repeats: int, device: str) -> Array:
    network, outputs = _network(name, device), list[Tensor]()
    network.get_submodule(layer).register_forward_hook(
        lambda _, __, output: outputs.append(output.flatten(1).to("cpu", copy=True))
    )
    with torch.inference_mode():
        for start in [*range(0, len(images), BATCH_SIZE)] * repeats:
            network(_normalised(images[start : start + BATCH_SIZE], device))
    return torch.cat(outputs).numpy()


@dataclass(frozen=True)
class Measured(Generic[Result]):
    seconds: float
    idle_bytes: int
    peak_bytes: int
    result: Result


def measured(
    work: Callable[..., Result], *arguments: Any, device: str, like: str = ""
) -> Measured[Result]:
    """In a process that has only loaded its libraries before."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        idle_bytes = pool.submit(_warm_up, *small_relative(like), device).result()
        with PeakMemory() as memory:
            seconds, result = pool.submit(timed, partial(work, *arguments, device)).result()
    return Measured(seconds, idle_bytes, memory.bytes, result)


def small_relative(name: str) -> tuple[str, int]:
    """A network and size with which both sides load the libraries that `name` needs."""
    return ("timm:test_vit", 160) if name.startswith("timm:") else ("resnet18", 64)


def _keep(outputs: list[Tensor], module: nn.Module, given: tuple[Tensor], output: Tensor) -> None:
    # Pooling to the size that a map already has is no layer.
    if not (isinstance(module, nn.AdaptiveAvgPool2d) and given[0].shape == output.shape):
        outputs.append(output.clone())


def _network(name: str, device: str) -> nn.Module:
    torch.backends.cudnn.allow_tf32 = False
    choice = ModelChoice(name, "random", 0, Initialisation(SCHEME))
    zoo = Zoo(None, "", True, 1 << 33, usable_cores())
    network = zoo.load(choice, lambda name: partial(Path, name))
    assert isinstance(network, nn.Module)
    return network.to(device)


def _normalised(images: Array, device: str) -> Tensor:
    mean, sd = (torch.tensor(values, device=device).view(3, 1, 1) for values in (MEAN, SD))
    return (torch.tensor(images).to(device).permute(0, 3, 1, 2).contiguous() / 255 - mean) / sd


def _warm_up(name: str, size: int, device: str) -> int:
    rdms(name, np.random.default_rng(0).integers(0, 256, (2, size, size, 3), np.uint8), device)
    return psutil.Process().memory_info().rss
