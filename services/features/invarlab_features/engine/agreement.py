"""The check that a back end passes, on the machine at hand, before its numbers are used.

Libraries can be switched to TF32 or bfloat16 from outside, by an environment variable for one,
and they take paths on other hardware that no test here has taken.
"""

import logging
from collections.abc import Iterator
from typing import SupportsFloat

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_features.engine.architecture import (
    MID_GREY,
    POOL_STRIDE,
    POOL_WINDOW,
    GreyNetwork,
    lrn_band,
)
from invarlab_features.engine.interface import Doubles, Images, Network, Runtime, Selection
from invarlab_features.engine.patches.probing import PatchNetwork
from invarlab_features.engine.patches.windows import make_plan
from invarlab_features.engine.probes import SIGNS, WHITE, Probes, lay_out

# Relative norm. Float32 stays well under it, and TF32 lands well over.
TOLERANCE = 3e-5
# The same for the change that a probe makes, which is a small part of a response.
CHANGE_TOLERANCE = 3e-4
# A sample of units that reaches every row and column, and nearly every channel.
UNIT_STEP = 17

logger = logging.getLogger(__name__)


def check_agreement(prepared: Network, network: GreyNetwork, runtime: Runtime) -> None:
    """Refuse inexact responses; warn if they are exact enough but vary with place in a batch."""
    size = network.stages[0].in_size
    images = np.random.default_rng(0).integers(0, 256, (prepared.batch_size, size, size), np.uint8)
    selections = [
        Selection(index, np.arange(0, stage.layer.n_units, UNIT_STEP))
        for index, stage in enumerate(network.stages)
    ]
    read = prepared.reader(selections)
    layers = read(images)
    for stage, layer, exact in zip(network.stages, layers, _exact(network, images[0]), strict=True):
        expected = exact.ravel()[::UNIT_STEP]
        error = np.linalg.norm(layer[0] - expected) / np.linalg.norm(expected)
        if not error < TOLERANCE:
            raise inexact(runtime, error, stage.name)
    moved = read(np.roll(images, 1, axis=0))
    if not np.array_equal(moved[-1], np.roll(layers[-1], 1, axis=0)):
        logger.warning(
            "with %s, a response's last bits depend on the order of the images", _name(runtime)
        )


def check_patch_agreement(prepared: PatchNetwork, network: GreyNetwork, runtime: Runtime) -> None:
    """Refuse inexact changes in the last layer, for a probe of each sign at the image's centre."""
    size, last = network.stages[0].in_size, network.stages[-1]
    rng = np.random.default_rng(0)
    image = rng.uniform(0, WHITE, (size, size))
    units = rng.integers(0, last.layer.n_units, 200)
    probes = Probes(grid=1, first=size // 2, last=size // 2)
    _, read = prepared.reader(Selection(len(network.stages) - 1, units), image)
    (actual,) = read(make_plan(network.stages, probes, prepared.block_values).blocks[0])

    probed = [lay_out(probes, size).apply(image, sign, 0, 0) for sign in range(len(SIGNS))]
    exact = np.stack([list(_exact(network, x))[-1].ravel()[units] for x in [image, *probed]])
    changes = exact[1:] - exact[0]
    error = np.linalg.norm(actual - changes.sum(axis=1)) / np.linalg.norm(changes)
    if not error < CHANGE_TOLERANCE:
        raise inexact(runtime, error, f"{last.name} under a probe")


def _name(runtime: Runtime) -> str:
    return f"backend {runtime.backend!r} on {runtime.device_name}"


def inexact(runtime: Runtime, error: SupportsFloat, where: str) -> InputError:
    return InputError(
        f"{_name(runtime)} is off by {float(error):.0e} at {where}, too much for float32; unset "
        "any environment variable that turns on TF32 or bfloat16, or choose the other backend",
        "backend",
    )


def _exact(network: GreyNetwork, image: Images | Doubles) -> Iterator[NDArray[np.float64]]:
    """Each layer as (channel, row, column), straight from the definitions, in float64."""
    maps = image[None].astype(np.float64) - MID_GREY
    for index, (stage, kernel) in enumerate(zip(network.stages, network.kernels, strict=True)):
        padded = np.pad(maps, [(0, 0), (stage.pad, stage.pad), (stage.pad, stage.pad)])
        patches = np.split(_windows(padded, stage.kernel, stage.stride), stage.groups)
        groups = zip(np.split(kernel, stage.groups), patches, strict=True)
        sums = np.concatenate([np.tensordot(w, x, ((1, 2, 3), (0, 3, 4))) for w, x in groups])
        maps = np.maximum(sums if index else sums + network.first_bias[:, None, None], 0)
        yield maps
        if stage.pooled:
            normalised = maps / (1 + np.tensordot(lrn_band(stage.channels), maps**2, 1)) ** 0.75
            maps = _windows(normalised, POOL_WINDOW, POOL_STRIDE).max(axis=(3, 4))


def _windows(maps: NDArray[np.float64], size: int, stride: int) -> NDArray[np.float64]:
    windows: NDArray[np.float64] = sliding_window_view(maps, (size, size), axis=(1, 2))
    return windows[:, ::stride, ::stride]
