"""What callers pass to the engine, and what a back end provides to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Backend = Literal["torch", "onnxruntime"]
Device = Literal["cpu", "cuda"]
Precision = Literal["float32", "bfloat16", "float16"]
Images = NDArray[np.uint8]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Model:
    name: str
    weights: str
    seed: int


# A network, and the units that it adds to a pool.
Member = tuple[Model, Indices]


@dataclass(frozen=True)
class Layer:
    """`shape` is (channel, row, column); a unit is a C-order flat index into it."""

    name: str
    shape: tuple[int, ...]

    @property
    def n_units(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True, eq=False)
class Readout:
    """Units of one layer, in the order wanted; None means all of them."""

    layer: str
    units: Indices | None = None


@dataclass(frozen=True, eq=False)
class Convolution:
    """How a layer reads the layer `source`. `kernel` is (output, input in group, row, column)."""

    source: str
    kernel: Floats
    stride: int
    padding: int
    groups: int


@dataclass(frozen=True, eq=False)
class Refined:
    """The next preferred feature image, and the mean response to the probes of the one before."""

    image: Doubles
    mean_response: float


@dataclass(frozen=True)
class Runtime:
    """What computes the responses. Any of these fields can change their last bits."""

    backend: Backend
    device: Device
    device_name: str
    precision: Precision
    library_version: str
    engine_version: int


@dataclass(frozen=True, eq=False)
class Selection:
    """A checked read-out: the position of its layer, and unit indices known to be in range."""

    stage: int
    units: Indices


class BatchReader(Protocol):
    def __call__(self, images: Images | Floats, /) -> list[Floats]:
        """One (batch, n_units) array per selection. Several threads call this at once."""


class Network(Protocol):
    """One set of weights, made ready for one back end on one device."""

    @property
    def batch_size(self) -> int:
        """Every batch has this many images, so a library never changes algorithm with size."""

    def reader(self, selections: Sequence[Selection]) -> BatchReader:
        """A function that runs a batch as far as the deepest selection."""
