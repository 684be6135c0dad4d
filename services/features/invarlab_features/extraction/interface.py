"""What callers ask of a network, and what a back end provides. This loads no network library."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Protocol

from invarlab_features.engine.interface import Doubles, Indices
from invarlab_features.zoo.interface import Layer

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Projection:
    size: int
    seed: int


@dataclass(frozen=True, eq=False)
class Readout:
    """Units are chosen or pooled, and then projected."""

    layer: str
    units: Indices | None = None
    # "mean", "max", "cls" or nothing.
    pool: str = ""
    projection: Projection | None = None


@dataclass(frozen=True, eq=False)
class Products:
    """One read-out's (n + 2, n + 2) matrix: n deviations, their reference, and ones."""

    matrix: Doubles
    magnitude: float


class Network(Protocol):
    """One set of weights, ready for one back end, device, precision and size of image."""

    @property
    def batch_size(self) -> int:
        """Every batch has this many images, so a library never changes algorithm with size."""

    @property
    def batches_per_task(self) -> int:
        """How many batches are best taken through the layers side by side."""

    @property
    def n_bytes(self) -> int: ...

    def held_bytes(self, layers: Sequence[Layer]) -> int:
        """The most that `run` keeps for each image, while it works on another batch or pauses."""

    def run(
        self, batches: "list[Tensor]", layers: Sequence[Layer]
    ) -> "Iterator[tuple[Layer, list[Tensor]]]":
        """Each layer's output for each batch, which is good only until the next is asked for.

        Several threads call this at once.
        """


def n_units(layer: Layer) -> int:
    return prod(layer.shape)


def working_bytes(layers: Sequence[Layer]) -> int:
    """A bound for one image in a plain forward pass: an input, an output and a shortcut."""
    return 3 * 4 * max(map(n_units, layers))
