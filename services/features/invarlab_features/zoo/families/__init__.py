"""Model families. Each is a module with two functions, and a line in FAMILIES."""

from collections.abc import Iterator
from importlib import import_module
from typing import Protocol, cast

from invarlab_features.zoo.architecture import Architecture
from invarlab_features.zoo.interface import Entry

# A name belongs to the first that knows it. Each is imported only when it is reached.
FAMILIES = ("pixels", "caffe", "taskonomy", "timm_models", "torchvision_models", "installed")


class Family(Protocol):
    def entries(self, search: str) -> list[Entry]:
        """At least those whose name contains `search`, which is in lower case."""

    def find(self, name: str, weights: str) -> Architecture | None:
        """None for another family's name. `weights` names trained ones, or is empty."""


def families() -> Iterator[Family]:
    return (cast(Family, import_module(f"{__name__}.{module}")) for module in FAMILIES)
