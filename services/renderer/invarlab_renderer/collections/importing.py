"""Import a collection: an uploaded zip of meshes or images, or the built-in furniture."""

import hashlib
import tempfile
from collections import Counter, defaultdict
from collections.abc import Generator, Mapping, Sized
from typing import IO

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_core.specs.collection import (
    CollectionSpec,
    CollectionSummary,
    ObjectClass,
    Orientation,
)
from invarlab_core.store import Store, upload_key
from invarlab_renderer.collections import furniture
from invarlab_renderer.collections.archive import Archive, Member
from invarlab_renderer.collections.formats import READERS
from invarlab_renderer.collections.image_import import import_images
from invarlab_renderer.collections.layout import find_content, ignored_files, mesh_layout
from invarlab_renderer.collections.loading import REPORT_EVERY_FILES, Progress, load_all
from invarlab_renderer.collections.manifest import label_files
from invarlab_renderer.collections.orientations import (
    CANONICAL,
    choose_orientations,
    modelnet10_classes,
)
from invarlab_renderer.collections.packs import PackWriter
from invarlab_renderer.collections.posing import pose
from invarlab_renderer.collections.problems import refuse_any
from invarlab_renderer.collections.stored import CollectionWriter, EncodedMesh, encode

_REPORT_EVERY_CHUNKS = 32


def import_collection(
    spec: CollectionSpec, store: Store, prefix: str, settings: Settings
) -> Generator[Progress, None, CollectionSummary]:
    """Store a collection's posed meshes or images under `prefix`, yielding (done, total).

    If it fails or is closed early, nothing is left under `prefix`.
    """
    try:
        if spec.upload is None:
            writer = CollectionWriter(PackWriter(store, prefix, "meshes"))
            return (yield from _import_furniture(writer))
        with tempfile.TemporaryFile(dir=settings.scratch) as copy:
            yield from _download(store, spec.upload, copy)
            archive = Archive(copy, settings)
            content, files = find_content(archive)
            read = import_images if content == "images" else _import_meshes
            packs = PackWriter(store, prefix, content)
            return (yield from read(spec, archive, files, packs, settings))
    except BaseException:
        store.delete_below(prefix)
        raise


def _import_furniture(writer: CollectionWriter) -> Generator[Progress, None, CollectionSummary]:
    classes = {name: furniture.identities(name) for name in furniture.CLASSES}
    items = [(name, identity) for name, identities in classes.items() for identity in identities]
    for done, (name, identity) in enumerate(items):
        if done % REPORT_EVERY_FILES == 0:
            yield done, len(items)
        writer.add(name, identity, encode(pose(furniture.build(name, identity), CANONICAL)))
    yield len(items), len(items)
    return CollectionSummary(
        fingerprint=writer.finish(),
        source="furniture",
        classes=_describe(classes, dict.fromkeys(classes, CANONICAL)),
        ignored=[],
        duplicates=[],
    )


def _download(store: Store, upload: str, target: IO[bytes]) -> Generator[Progress, None, None]:
    if store.size(upload_key(upload)) is None:
        raise InputError(f"There is no upload {upload}", field="upload")
    for count, chunk in enumerate(store.stream(upload_key(upload)), start=1):
        target.write(chunk)
        if count % _REPORT_EVERY_CHUNKS == 0:
            yield 0, 1  # the files are not counted yet


def _import_meshes(
    spec: CollectionSpec,
    archive: Archive,
    files: list[Member],
    packs: PackWriter,
    settings: Settings,
) -> Generator[Progress, None, CollectionSummary]:
    if spec.white_level:
        raise InputError("The upload holds meshes, which take no white level.", "white_level")
    manifest = label_files(archive, files, settings)
    layout = mesh_layout(manifest)
    names = {
        member: (name, identity)
        for name, members in layout.items()
        for identity, member in members.items()
    }
    refuse_any(
        f"These meshes are over the limit of {settings.max_mesh_bytes:,} bytes "
        "(INVARLAB_MAX_MESH_BYTES)",
        [str(member.path) for member in names if member.info.file_size > settings.max_mesh_bytes],
    )
    orientations = choose_orientations(spec, layout)
    writer = CollectionWriter(packs)

    def load(member: Member) -> EncodedMesh:
        surface = READERS[member.path.suffix.lower()](archive.read(member), settings.max_faces)
        return encode(pose(surface, orientations.get(names[member][0], CANONICAL)))

    def keep(member: Member, mesh: EncodedMesh) -> None:
        writer.add(*names[member], mesh)

    yield from load_all(list(names), load, keep, "meshes", settings.threads)
    rows = dict(manifest.rows)
    labels = {
        name: {identity: rows[member] for identity, member in members.items()}
        for name, members in layout.items()
    }
    return CollectionSummary(
        fingerprint=writer.finish(labels if manifest.member else None),
        source="modelnet10" if modelnet10_classes(layout) == layout.keys() else "upload",
        columns=manifest.columns,
        classes=_describe(layout, orientations),
        ignored=ignored_files(archive, manifest),
        duplicates=_same_bytes(archive, list(names)),
    )


def _same_bytes(archive: Archive, members: list[Member]) -> list[list[str]]:
    # The zip's own checksums rule out nearly all files without hashing them.
    counts = Counter((member.info.CRC, member.info.file_size) for member in members)
    groups = defaultdict(list)
    for member in members:
        if counts[member.info.CRC, member.info.file_size] > 1:
            groups[hashlib.sha256(archive.read(member)).digest()].append(str(member.path))
    return [paths for paths in groups.values() if len(paths) > 1]


def _describe(
    classes: Mapping[str, Sized], orientations: Mapping[str, Orientation]
) -> list[ObjectClass]:
    return [
        ObjectClass(name=name, n_identities=len(identities), orientation=orientations.get(name))
        for name, identities in classes.items()
    ]
