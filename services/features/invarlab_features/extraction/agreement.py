"""The checks that a recorded, rewritten or exported network passes before its numbers are used."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from invarlab_core.errors import InputError
from invarlab_features.engine.agreement import TOLERANCE as ARITHMETIC_TOLERANCE
from invarlab_features.engine.agreement import inexact
from invarlab_features.engine.interface import Doubles, Runtime
from invarlab_features.extraction.hooks import watch
from invarlab_features.extraction.interface import Network, n_units
from invarlab_features.zoo.interface import Layer

# Relative norm, from the plain module at the same precision.
TOLERANCE = {"float32": 1e-4, "float16": 0.03, "bfloat16": 0.2}
# From float32, beyond which float16 has lost a layer.
HALF_TOLERANCE = 0.05
SAMPLED_UNITS = 2048

# Some units of each layer, for the first image of a batch.
Samples = dict[Layer, Doubles]


@torch.inference_mode()
def module_samples(module: nn.Module, batch: Tensor, layers: Sequence[Layer]) -> Samples:
    samples: dict[Layer, Tensor] = {}
    watch(module, batch, layers, lambda layer, out: samples.update({layer: _sample(layer, out)}))
    return _fetched(samples)


@torch.inference_mode()
def network_samples(network: Network, batch: Tensor, layers: Sequence[Layer]) -> Samples:
    paused = network.run([batch], layers)
    return _fetched({layer: _sample(layer, outputs[0]) for layer, outputs in paused})


def disagreement(actual: Samples, expected: Samples, precision: str) -> str | None:
    for layer, values in actual.items():
        # Requests for a layer that is not finite are dealt with where they meet it.
        if np.isfinite(expected[layer]).all():
            error = _relative_error(values, expected[layer])
            if not error <= TOLERANCE[precision]:
                return f"it is off by {error:.0e} at {layer.name}"
    return None


def lost_in_half(half: Samples, single: Samples) -> dict[str, str]:
    """Why float16 cannot give a layer, by the layer's name."""
    reasons = {}
    for layer, values in single.items():
        typical = np.sqrt(np.mean(values**2))
        if not np.isfinite(half[layer]).all():
            reasons[layer.name] = f"overflows at or before {layer.name}"
        elif 0 < typical < np.finfo(np.float16).smallest_normal:
            reasons[layer.name] = f"underflows at {layer.name}, whose values are near {typical:.0e}"
        elif _relative_error(half[layer], values) > HALF_TOLERANCE:
            reasons[layer.name] = f"loses too much range before {layer.name}"
    return reasons


@cache
def check_arithmetic(runtime: Runtime) -> None:
    """Refuse TF32 or bfloat16 switched on from outside, which a plain module would share."""
    generator = torch.Generator().manual_seed(0)
    maps, kernel = torch.randn(2, 64, 64, 8, 8, generator=generator)
    operations: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "a convolution": lambda x, w: F.conv2d(x, w[..., :3, :3]),
        "a matrix product": lambda x, w: x.flatten(1) @ w.flatten(1).T,
    }
    for name, operation in operations.items():
        actual = operation(maps.to(runtime.device), kernel.to(runtime.device)).cpu().numpy()
        error = _relative_error(actual, operation(maps.double(), kernel.double()).numpy())
        if not error < ARITHMETIC_TOLERANCE:
            raise inexact(runtime, error, name)


def _sample(layer: Layer, output: Tensor) -> Tensor:
    if tuple(output.shape[1:]) != layer.shape:
        raise InputError(
            f"{layer.name} has shape {tuple(output.shape[1:])} for one image and {layer.shape} "
            "for another, so its units cannot be compared.",
            "layers",
        )
    return output[0].take(_spots(n_units(layer), output.device)).double()


@lru_cache(256)
def _spots(size: int, device: torch.device) -> Tensor:
    """The golden ratio spreads the units over channels and positions, whatever the shape."""
    turns = np.arange(SAMPLED_UNITS) * 0.6180339887 % 1
    return torch.tensor(turns * size, dtype=torch.int64, device=device)


def _fetched(samples: dict[Layer, Tensor]) -> Samples:
    """In one transfer, since each makes the host wait for the device."""
    return dict(zip(samples, torch.stack(list(samples.values())).cpu().numpy(), strict=True))


def _relative_error(actual: Doubles, expected: Doubles) -> float:
    return float(np.linalg.norm(actual - expected) / (np.linalg.norm(expected) + 1e-37))
