"""Which files of an upload count, and the class and identity of each mesh."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from natsort import natsorted

from invarlab_core.errors import InputError
from invarlab_renderer.collections.archive import Archive, Member
from invarlab_renderer.collections.folders import mesh_classes
from invarlab_renderer.collections.formats import READERS
from invarlab_renderer.collections.manifest import Manifest
from invarlab_renderer.collections.problems import refuse_any
from invarlab_renderer.images.decoding import FORMATS, SUFFIXES


@dataclass(frozen=True)
class _Content:
    name: Literal["meshes", "images"]
    formats: str
    suffixes: Collection[str]
    unreadable: Collection[str]


_OTHER_MESHES = {
    *(".3dm", ".3ds", ".3mf", ".abc", ".amf", ".blend", ".c4d", ".dae", ".drc", ".dwg", ".dxf"),
    *(".fbx", ".gltf", ".iges", ".igs", ".lwo", ".ma", ".max", ".mb", ".skp", ".step", ".stp"),
    *(".usd", ".usda", ".usdc", ".usdz", ".vrml", ".vtk", ".vtp", ".wrl", ".x3d"),
}
_OTHER_IMAGES = {
    *(".arw", ".cr2", ".cr3", ".dcm", ".dng", ".eps", ".exr", ".hdr", ".heic", ".heif", ".j2k"),
    *(".jp2", ".jxl", ".nef", ".orf", ".pct", ".pcx", ".pict", ".psd", ".raf", ".svg", ".tga"),
    ".xcf",
}
# Meshes come first: pictures beside them are textures or previews.
_CONTENTS = (
    _Content("meshes", ", ".join(suffix[1:].upper() for suffix in READERS), READERS, _OTHER_MESHES),
    _Content("images", ", ".join(FORMATS), SUFFIXES, _OTHER_IMAGES),
)
# A file behind a second suffix, as in `chair.obj.gz`.
_WRAPPERS = {".gz", ".bz2", ".xz", ".zip", ".txt"}

# By class and identity, both in natural order.
Layout = dict[str, dict[str, Member]]


def natural_order(names: Iterable[str]) -> list[str]:
    # The plain sort settles ties such as car_1 and car_01.
    return natsorted(sorted(names))


def find_content(archive: Archive) -> tuple[Literal["meshes", "images"], list[Member]]:
    for content in _CONTENTS:
        files = [each for each in archive.visible if each.path.suffix.lower() in content.suffixes]
        _refuse_unreadable(content, archive.visible, files)
        if files:
            return content.name, files
    wanted = " and ".join(f"no {content.name} ({content.formats})" for content in _CONTENTS)
    raise InputError(f"The upload holds {wanted} among its {len(archive.members)} files")


def ignored_files(archive: Archive, manifest: Manifest) -> list[str]:
    used = {manifest.member, *(member for member, _ in manifest.rows)}
    return natural_order(str(member.path) for member in archive.members if member not in used)


def mesh_layout(manifest: Manifest) -> Layout:
    meshes = [member for member, _ in manifest.rows]
    classes = manifest.names("class") or mesh_classes([mesh.path for mesh in meshes])
    identities = manifest.names("identity") or [mesh.path.stem for mesh in meshes]
    found: Layout = defaultdict(dict)
    seen: set[Member] = set()
    clashes, repeated = [], []
    for mesh, class_name, identity in zip(meshes, classes, identities, strict=True):
        if mesh in seen:
            repeated.append(str(mesh.path))
        elif (first := found[class_name].setdefault(identity, mesh)) is not mesh:
            clashes.append(f"{first.path} and {mesh.path}")
        seen.add(mesh)
    refuse_any("A mesh has one row of the manifest, and these have more", repeated)
    refuse_any("These files would be one identity; rename or remove one of each pair", clashes)
    return {
        name: {identity: found[name][identity] for identity in natural_order(found[name])}
        for name in natural_order(found)
    }


def _refuse_unreadable(content: _Content, visible: list[Member], files: list[Member]) -> None:
    """Skipping a file would change the collection unseen, unless its export is beside it."""
    readable = {file.path.with_suffix("") for file in files}
    lost = []
    for path in {member.path for member in visible} - {file.path for file in files}:
        inner = path.with_suffix("") if path.suffix.lower() in _WRAPPERS else path
        suffix = inner.suffix.lower()
        counts = suffix in content.suffixes or suffix in content.unreadable
        if counts and inner.with_suffix("") not in readable:
            lost.append(str(path))
    refuse_any(
        f"These {content.name} are in a format that cannot be read; export them as one of "
        f"{content.formats}, or remove them",
        natural_order(lost),
    )
