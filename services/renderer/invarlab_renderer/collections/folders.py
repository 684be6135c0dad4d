"""Classes from the names of folders."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from invarlab_core.specs.collection import NO_CLASS
from invarlab_renderer.collections.problems import refuse_any

_SPLITS = {"train", "test", "val", "validation"}

Folder = tuple[str, ...]


def shared_depth(folders: Iterable[Folder]) -> int:
    """How many folders wrap all of these."""
    levels = zip(*folders, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def mesh_classes(paths: Sequence[PurePosixPath]) -> list[str]:
    folders = _without_splits(paths)
    if len(set(folders)) > 1:
        depth = shared_depth(set(folders)) + 1
        refuse_any(
            "Each mesh must lie directly in the folder of its class, as in chair/office.obj or "
            "chair/train/office.obj. These do not",
            [str(path) for path, names in zip(paths, folders, strict=True) if len(names) != depth],
        )
    return [names[-1] if names else NO_CLASS for names in folders]


def image_classes(paths: Sequence[PurePosixPath]) -> list[str]:
    """The first folder that tells images apart. Folders below it are only part of the id."""
    folders = _without_splits(paths)
    if len(set(folders)) == 1:
        return [NO_CLASS] * len(paths)
    depth = shared_depth(set(folders))
    refuse_any(
        "Some images lie in the folders of classes, and these lie beside those folders. Move or "
        "remove them, or give the classes in a manifest",
        [str(path) for path, names in zip(paths, folders, strict=True) if len(names) == depth],
    )
    return [names[depth] for names in folders]


def _without_splits(paths: Sequence[PurePosixPath]) -> list[Folder]:
    folders = [path.parent.parts for path in paths]
    children: dict[Folder, set[str]] = defaultdict(set)
    for folder in set(folders):
        for depth, name in enumerate(folder):
            children[folder[:depth]].add(name.lower())
    # Beside `car` and `boat`, `train` is a class.
    merged = {
        folder: tuple(
            name for depth, name in enumerate(folder) if not children[folder[:depth]] <= _SPLITS
        )
        for folder in set(folders)
    }
    return [merged[folder] for folder in folders]
