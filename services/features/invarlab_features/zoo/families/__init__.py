"""Model families. Each is a module with two functions, and a line in FAMILIES."""

from collections.abc import Iterator
from importlib import import_module
from threading import RLock
from typing import Protocol, cast

from invarlab_core.errors import InputError
from invarlab_features.zoo.architecture import Architecture
from invarlab_features.zoo.interface import Entry
from invarlab_features.zoo.layers import suggestion

# A name belongs to the first that knows it. Each is imported only when it is reached.
FAMILIES = ("pixels", "caffe", "taskonomy", "timm_models", "torchvision_models", "installed")
# Two threads that import torchvision and timm at once can get a half-made module.
_IMPORTING = RLock()


class Family(Protocol):
    def entries(self, search: str) -> list[Entry]:
        """At least those whose name contains `search`, which is in lower case."""

    def find(self, name: str, weights: str) -> Architecture | None:
        """None for another family's name. `weights` names trained ones, or is empty."""


def all_entries(search: str) -> list[Entry]:
    with _IMPORTING:
        return [entry for family in _families() for entry in family.entries(search)]


def find_architecture(name: str, weights: str) -> Architecture:
    with _IMPORTING:
        for family in _families():
            if architecture := family.find(name, weights):
                return architecture
    names = [entry.name for entry in all_entries("")]
    hint = suggestion(name, names) or "; timm's names start with `timm:`"
    raise InputError(f"unknown model {name!r}{hint}", "name")


def import_what_building_needs() -> None:
    """PyTorch would otherwise import it in the middle of a build."""
    with _IMPORTING:
        import_module("torch._dynamo")


def _families() -> Iterator[Family]:
    return (cast(Family, import_module(f"{__name__}.{module}")) for module in FAMILIES)
