"""A chain of convolutions described as data, which every back end reads."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from invarlab_core.hashing import item_seed
from invarlab_features.engine.interface import Floats, Layer

POOL_WINDOW = 3
POOL_STRIDE = 2
# Local response normalisation is x / (1 + LRN_SCALE * sum of x^2 over LRN_WINDOW channels)^0.75.
LRN_WINDOW = 5
LRN_SCALE = 1e-4 / LRN_WINDOW
# Subtracted from pixels before the first convolution, to keep its sums and their rounding small.
MID_GREY = 128


def lrn_band(n_channels: int) -> Floats:
    """The symmetric matrix that takes squared channels to LRN's scaled sums."""
    distance = np.abs(np.subtract.outer(np.arange(n_channels), np.arange(n_channels)))
    return np.where(distance <= LRN_WINDOW // 2, LRN_SCALE, 0).astype(np.float32)


@dataclass(frozen=True)
class Stage:
    """A convolution without bias and its ReLU, whose output is the layer `name`.

    If `pooled`, normalisation and max-pooling come between that layer and the next stage.
    """

    name: str
    in_channels: int
    in_size: int
    channels: int
    kernel: int
    stride: int
    pad: int
    groups: int
    pooled: bool

    @property
    def size(self) -> int:
        return (self.in_size + 2 * self.pad - self.kernel) // self.stride + 1

    @property
    def pooled_size(self) -> int:
        return (self.size - POOL_WINDOW) // POOL_STRIDE + 1

    @property
    def layer(self) -> Layer:
        return Layer(self.name, (self.channels, self.size, self.size))


@dataclass(frozen=True, eq=False)
class GreyNetwork:
    """A network that takes one channel, pixels - MID_GREY. Only its first stage has a bias."""

    stages: tuple[Stage, ...]
    kernels: tuple[Floats, ...]
    first_bias: Floats


@dataclass(frozen=True)
class Architecture:
    """Its input is 0-255 RGB minus `channel_means`."""

    name: str
    channel_means: tuple[float, float, float]
    stages: tuple[Stage, ...]

    def __post_init__(self) -> None:
        if self.stages[0].pad or self.stages[0].groups != 1:
            raise ValueError("folding grey needs a first stage without padding or groups")
        for before, stage in pairwise(self.stages):
            size = before.pooled_size if before.pooled else before.size
            if (stage.in_channels, stage.in_size, stage.stride) != (before.channels, size, 1):
                raise ValueError(f"{stage.name} must take the output of {before.name} at stride 1")

    @property
    def input_size(self) -> int:
        return self.stages[0].in_size

    def source(self, layer: str) -> str | None:
        """The layer that `layer` convolves, or None if it reads an image or a pooled map."""
        for before, stage in pairwise(self.stages):
            if stage.name == layer and not before.pooled:
                return before.name
        return None

    def random_weights(self, seed: int) -> dict[str, Floats]:
        """N(0, 1 / fan-in) kernels by layer name, as (channel, input in group, row, column)."""
        weights = {}
        for stage in self.stages:
            shape = (stage.channels, stage.in_channels // stage.groups, stage.kernel, stage.kernel)
            rng = np.random.default_rng(item_seed(seed, self.name, stage.name))
            weights[stage.name] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(
                np.float32
            )
        return weights

    def fold_grey(self, weights: dict[str, Floats]) -> GreyNetwork:
        """The same function of a grey image, with a third of the first stage's work.

        sum_c W_c * (x - mean_c) = (sum_c W_c) * (x - MID_GREY) + sum_c W_c * (MID_GREY - mean_c),
        and the last term is one number per output channel.
        """
        first, *others = (weights[stage.name] for stage in self.stages)
        colour = first.astype(np.float64)
        bias = (colour.sum(axis=(2, 3)) * (MID_GREY - np.array(self.channel_means))).sum(axis=1)
        grey = colour.sum(axis=1, keepdims=True).astype(np.float32)
        stages = (replace(self.stages[0], in_channels=1), *self.stages[1:])
        return GreyNetwork(stages, (grey, *others), bias.astype(np.float32))
