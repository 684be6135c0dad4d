"""Which images a design holds: their order, ids and azimuths."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from invarlab_core.errors import InputError
from invarlab_core.hashing import item_seed
from invarlab_core.specs.stimuli import RandomAzimuth, StimulusDesign
from invarlab_renderer.mesh import Mesh


class MeshSource(Protocol):
    def identities(self, class_name: str) -> list[str]:
        """In natural order. An unknown class is an InputError or a KeyError."""

    def mesh(self, class_name: str, identity: str) -> Mesh:
        """Called from several threads at once."""


@dataclass(frozen=True)
class View:
    class_name: str
    identity: str
    scrambled: bool
    azimuth: float
    within: float | None
    intact_id: str

    @property
    def id(self) -> str:
        return f"{self.intact_id}/scrambled" if self.scrambled else self.intact_id


class Views:
    """A design's images by index: class, then intact before scrambled, identity, azimuth."""

    def __init__(self, design: StimulusDesign, meshes: MeshSource) -> None:
        self._design = design
        self._identities = [_chosen_identities(design, meshes, name) for name in design.classes]
        self.n_levels = len(design.levels)

    def __getitem__(self, index: int) -> View:
        design = self._design
        index, level = divmod(index, self.n_levels)
        index, identity_index = divmod(index, design.n_identities)
        class_index, scrambled = divmod(index, 1 + design.scrambled)
        class_name = design.classes[class_index]
        identity = self._identities[class_index][identity_index]
        stem = f"{design.name}/{_escaped(class_name)}/{_escaped(identity)}"
        if isinstance(design.azimuths, RandomAzimuth):
            within = design.azimuths.within[level]
            intact_id = f"{stem}/within{_number(within)}"
            uniform = item_seed(design.seed, intact_id, "azimuth") / 2**64
            azimuth = within * (2 * uniform - 1)
        else:
            azimuth, within = design.azimuths[level], None
            intact_id = f"{stem}/{_number(azimuth)}"
        return View(class_name, identity, bool(scrambled), azimuth + 0.0, within, intact_id)


def _chosen_identities(design: StimulusDesign, meshes: MeshSource, class_name: str) -> list[str]:
    try:
        identities = meshes.identities(class_name)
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


def _number(value: float) -> str:
    """The shortest digits that tell the value from any other; adding 0.0 turns -0.0 into 0."""
    return np.format_float_positional(value + 0.0, trim="-")
