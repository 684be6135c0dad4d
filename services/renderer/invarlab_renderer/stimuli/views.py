"""Which images a design holds: their order, ids and levels."""

import functools
from typing import NamedTuple, Protocol

import numpy as np

from invarlab_core.errors import InputError
from invarlab_core.hashing import item_seed
from invarlab_core.specs.stimuli import RandomLevels, StimulusDesign
from invarlab_core.specs.transforms import FACTORS
from invarlab_renderer.mesh import Mesh


class Catalogue(Protocol):
    def identities(self, class_name: str) -> list[str]:
        """In natural order. An unknown class is an InputError or a KeyError."""


class MeshSource(Catalogue, Protocol):
    def mesh(self, class_name: str, identity: str) -> Mesh:
        """Called from several threads at once."""


class View(NamedTuple):
    class_name: str
    identity: str
    scrambled: bool
    level: float
    within: float | None
    intact_id: str

    @property
    def id(self) -> str:
        return f"{self.intact_id}/scrambled" if self.scrambled else self.intact_id


class Views:
    """A design's images by index: class, then intact before scrambled, identity, level."""

    def __init__(self, design: StimulusDesign, objects: Catalogue) -> None:
        self._design = design
        self._identities = [_chosen_identities(design, objects, name) for name in design.classes]
        self.n_levels = len(design.level_keys)

    def __getitem__(self, index: int) -> View:
        design = self._design
        index, place = divmod(index, self.n_levels)
        index, identity_index = divmod(index, design.n_identities)
        class_index, scrambled = divmod(index, 1 + design.scrambled)
        class_name = design.classes[class_index]
        identity = self._identities[class_index][identity_index]
        stem = f"{design.name}/{_escaped(class_name)}/{_escaped(identity)}"
        if isinstance(design.levels, RandomLevels):
            within = design.levels.within[place]
            intact_id = f"{stem}/within{_number(within)}"
            uniform = item_seed(design.seed, intact_id, design.factor) / 2**64
            level = FACTORS[design.factor].draw(within, uniform)
        else:
            level, within = design.levels[place], None
            intact_id = f"{stem}/{_number(level)}"
        return View(class_name, identity, bool(scrambled), level + 0.0, within, intact_id)


def _chosen_identities(design: StimulusDesign, objects: Catalogue, class_name: str) -> list[str]:
    try:
        identities = objects.identities(class_name)
    except KeyError:
        raise InputError(f"the collection has no class {class_name!r}", "classes") from None
    last = design.first_identity + design.n_identities - 1
    if len(identities) < last:
        raise InputError(
            f"class {class_name!r} has {len(identities)} identities, but the set {design.name!r} "
            f"needs {last}: lower n_identities or first_identity",
            "n_identities",
        )
    return identities[design.first_identity - 1 : last]


def _escaped(name: str) -> str:
    return name.replace("%", "%25").replace("/", "%2F")


@functools.lru_cache(1024)
def _number(value: float) -> str:
    """The shortest digits that tell the value from any other; adding 0.0 turns -0.0 into 0."""
    return np.format_float_positional(value + 0.0, trim="-")
