"""Model families. Each is a module with two functions, and a line in FAMILIES."""

from collections.abc import Iterator
from typing import Protocol, cast

from invarlab_core.errors import InputError
from invarlab_features.libraries import imported
from invarlab_features.zoo.architecture import Architecture
from invarlab_features.zoo.interface import Entry
from invarlab_features.zoo.layers import suggestion

# A name belongs to the first that knows it. Each is imported only when it is reached.
FAMILIES = ("pixels", "caffe", "taskonomy", "timm_models", "torchvision_models", "installed")


class Family(Protocol):
    def entries(self, search: str) -> list[Entry]:
        """At least those whose name contains `search`, which is in lower case."""

    def find(self, name: str, weights: str) -> Architecture | None:
        """None for another family's name. `weights` names trained ones, or is empty."""


def all_entries(search: str) -> list[Entry]:
    return [entry for family in _families() for entry in family.entries(search)]


def find_architecture(name: str, weights: str) -> Architecture:
    for family in _families():
        if architecture := family.find(name, weights):
            return architecture
    names = [entry.name for entry in all_entries("")]
    hint = suggestion(name, names) or "; timm's names start with `timm:`"
    raise InputError(f"unknown model {name!r}{hint}", "name")


def _families() -> Iterator[Family]:
    return (cast(Family, imported(f"{__name__}.{module}")) for module in FAMILIES)
