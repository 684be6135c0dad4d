"""Which files of an upload are meshes, and the class and identity of each."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePosixPath

from natsort import natsorted

from invarlab_core.errors import InputError
from invarlab_renderer.collections.archive import Member
from invarlab_renderer.collections.formats import READERS
from invarlab_renderer.collections.problems import refuse_any

_SPLITS = {"train", "test", "val", "validation"}
_UNREADABLE = {
    *(".3dm", ".3ds", ".3mf", ".abc", ".amf", ".blend", ".c4d", ".dae", ".drc", ".dwg", ".dxf"),
    *(".fbx", ".gltf", ".iges", ".igs", ".lwo", ".ma", ".max", ".mb", ".skp", ".step", ".stp"),
    *(".usd", ".usda", ".usdc", ".usdz", ".vrml", ".vtk", ".vtp", ".wrl", ".x3d"),
}
# A mesh behind a second suffix, as in `chair.obj.gz`.
_WRAPPERS = {".gz", ".bz2", ".xz", ".zip", ".txt"}
_FORMATS = ", ".join(suffix[1:].upper() for suffix in READERS)

Folder = tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    classes: dict[str, dict[str, Member]]  # by class and identity, both in natural order
    ignored: list[str]


def natural_order(names: Iterable[str]) -> list[str]:
    # The plain sort settles ties such as car_1 and car_01.
    return natsorted(sorted(names))


def find_meshes(members: list[Member]) -> Layout:
    visible = [member for member in members if not _is_hidden(member.path)]
    meshes = [member for member in visible if _is_mesh(member.path)]
    _refuse_unreadable([member.path for member in visible])
    if not meshes:
        raise InputError(f"The upload holds no meshes ({_FORMATS}) among its {len(members)} files")

    class_of = _classes_of_folders({member.path.parent.parts for member in meshes})
    refuse_any(
        "Each mesh must lie directly in the folder of its class, as in chair/office.obj or "
        "chair/train/office.obj. These do not",
        natural_order(str(mesh.path) for mesh in meshes if mesh.path.parent.parts not in class_of),
    )
    found: dict[str, dict[str, Member]] = defaultdict(dict)
    clashes = []
    for mesh in meshes:
        first = found[class_of[mesh.path.parent.parts]].setdefault(mesh.path.stem, mesh)
        if first is not mesh:
            clashes.append(f"{first.path} and {mesh.path}")
    refuse_any("These files would be one identity; rename or remove one of each pair", clashes)

    kept = {mesh.path for mesh in meshes}
    return Layout(
        {
            name: {identity: found[name][identity] for identity in natural_order(found[name])}
            for name in natural_order(found)
        },
        natural_order(str(member.path) for member in members if member.path not in kept),
    )


def _is_hidden(path: PurePosixPath) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def _is_mesh(path: PurePosixPath) -> bool:
    return path.suffix.lower() in READERS


def _refuse_unreadable(paths: list[PurePosixPath]) -> None:
    """Skipping a mesh would renumber the identities after it, unless its export is beside it."""
    readable = {path.with_suffix("") for path in paths if _is_mesh(path)}
    lost = []
    for path in paths:
        inner = path.with_suffix("") if path.suffix.lower() in _WRAPPERS else path
        is_model = _is_mesh(inner) or inner.suffix.lower() in _UNREADABLE
        if is_model and inner.with_suffix("") not in readable:
            lost.append(str(path))
    refuse_any(
        f"These meshes are in a format that cannot be read; export them as one of {_FORMATS}, "
        "or remove them",
        natural_order(lost),
    )


def _classes_of_folders(folders: set[Folder]) -> dict[Folder, str]:
    """The class of each folder of meshes. A folder above or below the class level is left out."""
    children: dict[Folder, set[str]] = defaultdict(set)
    for folder in folders:
        for depth, name in enumerate(folder):
            children[folder[:depth]].add(name.lower())
    # Beside `car` and `boat`, `train` is a class.
    merged = {
        folder: tuple(
            name for depth, name in enumerate(folder) if not children[folder[:depth]] <= _SPLITS
        )
        for folder in folders
    }
    distinct = set(merged.values())
    levels = zip(*distinct, strict=False)
    wrapping = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    depth = wrapping if len(distinct) == 1 else wrapping + 1
    return {folder: names[-1] for folder, names in merged.items() if names and len(names) == depth}
