"""The id, class and identity of each image of an upload."""

from collections.abc import Sequence

from invarlab_renderer.collections.archive import Member
from invarlab_renderer.collections.folders import image_classes, shared_depth
from invarlab_renderer.collections.layout import natural_order
from invarlab_renderer.collections.manifest import Labels, Manifest
from invarlab_renderer.collections.problems import refuse_any


def image_rows(manifest: Manifest) -> list[tuple[Member, Labels]]:
    """In natural order of id. Each row begins with id, class, identity and file."""
    members = [member for member, _ in manifest.rows]
    wrapping = shared_depth({member.path.parent.parts for member in members})
    files = ["/".join(member.path.parts[wrapping:]) for member in members]
    paths = [file.removesuffix(m.path.suffix) for file, m in zip(files, members, strict=True)]

    ids = manifest.names("id") or paths
    classes = manifest.names("class") or image_classes([member.path for member in members])
    if stated := manifest.names("identity"):
        identities = unique_across_classes(classes, stated)
    else:
        stems = [member.path.stem for member in members]
        identities = _first_distinct(len(set(files)), stems, paths, files)

    rows: dict[str, tuple[Member, Labels]] = {}
    clashes = []
    for (member, labels), image_id, class_name, identity, file in zip(
        manifest.rows, ids, classes, identities, files, strict=True
    ):
        if image_id in rows:
            clashes.append(f"{image_id!r}: {rows[image_id][0].path} and {member.path}")
        names: Labels = {"id": image_id, "class": class_name, "identity": identity, "file": file}
        rows[image_id] = member, names | labels | names
    refuse_any(
        "These images would share an id; remove or rename one of each pair, or give each its own "
        "`id` in a manifest",
        clashes,
    )
    if not stated:
        _require_one_class_each(identities, classes)
    return [rows[image_id] for image_id in natural_order(rows)]


def unique_across_classes(classes: Sequence[str], identities: Sequence[str]) -> list[str]:
    """If any name is used in two classes, all become class/identity."""
    pairs = list(zip(classes, identities, strict=True))
    if len(set(pairs)) == len(set(identities)):
        return list(identities)
    joined = [f"{class_name}/{identity}" for class_name, identity in pairs]
    _require_one_class_each(joined, classes)
    return joined


def _first_distinct(count: int, *choices: list[str]) -> list[str]:
    return next(names for names in choices if len(set(names)) == count)


def _require_one_class_each(identities: Sequence[str], classes: Sequence[str]) -> None:
    class_of: dict[str, str] = {}
    refuse_any(
        "An identity belongs to one class; give these their own `identity` in the manifest",
        [
            f"{identity!r} is in {class_of[identity]!r} and {name!r}"
            for identity, name in zip(identities, classes, strict=True)
            if class_of.setdefault(identity, name) != name
        ],
    )
