"""Architectures that an operator installs, through the entry point group `invarlab.models`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from torch import nn

from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_features.libraries import imported
from invarlab_features.zoo.architecture import Architecture, require_weights
from invarlab_features.zoo.interface import Entry, Preprocessing
from invarlab_features.zoo.weight_files import sha256_of

GROUP = "invarlab.models"
FAMILY = "installed"


@dataclass(frozen=True)
class InstalledModel:
    """What an entry point names."""

    # Makes the untrained network. Trained weights belong in `weights`, where they are hashed.
    build: Callable[[], nn.Module]
    preprocessing: Preprocessing
    weights: Path | None = None


class Installed(Architecture):
    family = FAMILY
    weights = "pretrained"
    training = "own"

    def __init__(self, point: EntryPoint) -> None:
        try:
            imported(point.module)
            model = point.load()
        except Exception as error:
            raise InputError(
                f"the installed model {point.name} fails to load: {error!r}"
            ) from error
        if not isinstance(model, InstalledModel):
            raise InputError(f"the entry point {point.name} must name an InstalledModel")
        self._build = model.build
        self.structure = f"{FAMILY}:{point.name}"
        self.preprocessing = model.preprocessing
        self.source = Path(model.weights) if model.weights else None
        release = point.dist.version if point.dist else ""
        self.version = f"{release} {point.value} {_code_hash(point.module, release)}"

    def build(self, size: int, classes: int | None) -> nn.Module:
        return self._build()


def entries(search: str) -> list[Entry]:
    return [Entry(point.name, FAMILY, _weights(point)) for point in entry_points(group=GROUP)]


def find(name: str, weights: str) -> Architecture | None:
    points = list(entry_points(group=GROUP, name=name))
    if not points:
        return None
    if len(points) > 1:
        raise InputError(f"several packages install a model {name!r}; remove all but one")
    require_weights(name, weights, _weights(points[0]))
    return Installed(points[0])


def _weights(point: EntryPoint) -> tuple[str, ...]:
    try:
        return ("pretrained", "random") if Installed(point).source else ("random",)
    except InputError:
        # One broken package must not hide the zoo. Asking for its model gives the cause.
        return ()


@cache
def _code_hash(module: str, release: str) -> str:
    """Of the package's Python files, which people edit without raising its version.

    It is taken once, since a process goes on running the code that it imported.
    """
    package = import_module(module.partition(".")[0])
    folders = getattr(package, "__path__", [])
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    return content_key([sha256_of(file) for file in files or [Path(inspect.getfile(package))]])
