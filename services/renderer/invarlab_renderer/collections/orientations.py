"""Which way each class stands and faces: the user's word, or a convention that its files state."""

import re

from invarlab_core.errors import InputError
from invarlab_core.specs.collection import CollectionSpec, Orientation
from invarlab_renderer.collections.archive import Member
from invarlab_renderer.collections.layout import Layout

CANONICAL = Orientation(up="+Y", front="+Z")  # also glTF's

_FACES_MINUS_Y = ("bed", "chair", "toilet")
# The front of bathtub is unverified.
_FACES_MINUS_X = ("bathtub", "desk", "dresser", "monitor", "night_stand", "sofa", "table")
MODELNET10 = {
    **dict.fromkeys(_FACES_MINUS_Y, Orientation(up="+Z", front="-Y")),
    **dict.fromkeys(_FACES_MINUS_X, Orientation(up="+Z", front="-X")),
}


def modelnet10_classes(layout: Layout) -> set[str]:
    """The classes whose files are ModelNet10's, going by their names.

    ModelNet40 has the same ten under the same names, but its meshes face any way. It shows
    itself by its other classes or by its folder.
    """
    named = {
        name
        for name, meshes in layout.items()
        if all(_has_modelnet_name(name, mesh) for mesh in meshes.values())
    }
    return named if named <= MODELNET10.keys() else set()


def choose_orientations(spec: CollectionSpec, layout: Layout) -> dict[str, Orientation]:
    """A collection of one class may have none, and is refused by the sets that need one."""
    if unknown := [name for name in spec.class_orientations if name not in layout]:
        raise InputError(
            f"class_orientations names {', '.join(map(repr, unknown))}, but the classes are "
            f"{', '.join(layout)}",
            field="class_orientations",
        )
    from_modelnet10 = modelnet10_classes(layout)
    chosen = {}
    for name, meshes in layout.items():
        if stated := spec.class_orientations.get(name, spec.orientation):
            chosen[name] = stated
        elif name in from_modelnet10:
            chosen[name] = MODELNET10[name]
        elif all(mesh.path.suffix.lower() == ".glb" for mesh in meshes.values()):
            chosen[name] = CANONICAL
    missing = [name for name in layout if name not in chosen]
    if missing and len(layout) > 1:
        raise InputError(
            f"The files of {', '.join(missing)} do not say which way is up or front. Give the "
            "collection the axis that points up and the one that the objects face, as in "
            "`orientation: {up: +Z, front: -Y}`, or give them class by class in "
            "`class_orientations`",
            field="orientation",
        )
    return chosen


def _has_modelnet_name(class_name: str, mesh: Member) -> bool:
    return (
        re.fullmatch(rf"{re.escape(class_name)}_\d{{4}}\.(?i:off)", mesh.path.name) is not None
        and "modelnet40" not in str(mesh.path).lower()
    )
