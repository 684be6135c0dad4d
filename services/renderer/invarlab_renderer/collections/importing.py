"""Import a collection: an uploaded zip of meshes, or the built-in furniture."""

import hashlib
import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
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
from invarlab_renderer.collections.layout import find_meshes
from invarlab_renderer.collections.orientations import (
    CANONICAL,
    choose_orientations,
    modelnet10_classes,
)
from invarlab_renderer.collections.posing import pose
from invarlab_renderer.collections.problems import refuse_any
from invarlab_renderer.collections.stored import CollectionWriter, EncodedMesh, encode

Progress = tuple[int, int]

_REPORT_EVERY_MESHES = 32
_REPORT_EVERY_CHUNKS = 32
# Parsing takes several times a file's size, so large files are read one at a time.
_BYTES_IN_FLIGHT = 128 << 20
_FILES_IN_FLIGHT = 256


@dataclass(frozen=True)
class _MeshFile:
    class_name: str
    identity: str
    member: Member


def import_collection(
    spec: CollectionSpec, store: Store, prefix: str, settings: Settings
) -> Generator[Progress, None, CollectionSummary]:
    """Store a collection's posed meshes under `prefix`, yielding (done, total) on the way.

    If it fails or is closed early, nothing is left under `prefix`.
    """
    writer = CollectionWriter(store, prefix)
    try:
        if spec.upload is None:
            return (yield from _import_furniture(writer))
        with tempfile.TemporaryFile(dir=settings.scratch) as copy:
            yield from _download(store, spec.upload, copy)
            return (yield from _import_zip(spec, Archive(copy, settings), writer, settings))
    except BaseException:
        store.delete_below(prefix)
        raise


def _import_furniture(writer: CollectionWriter) -> Generator[Progress, None, CollectionSummary]:
    classes = {name: furniture.identities(name) for name in furniture.CLASSES}
    items = [(name, identity) for name, identities in classes.items() for identity in identities]
    for done, (name, identity) in enumerate(items):
        if done % _REPORT_EVERY_MESHES == 0:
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
            yield 0, 1  # the meshes are not counted yet


def _import_zip(
    spec: CollectionSpec, archive: Archive, writer: CollectionWriter, settings: Settings
) -> Generator[Progress, None, CollectionSummary]:
    layout = find_meshes(archive.members)
    files = [
        _MeshFile(name, identity, member)
        for name, members in layout.classes.items()
        for identity, member in members.items()
    ]
    refuse_any(
        f"These meshes are over the limit of {settings.max_mesh_bytes:,} bytes "
        "(INVARLAB_MAX_MESH_BYTES)",
        [str(f.member.path) for f in files if f.member.info.file_size > settings.max_mesh_bytes],
    )
    orientations = choose_orientations(spec, layout)

    def load(file: _MeshFile) -> EncodedMesh | str:
        read = READERS[file.member.path.suffix.lower()]
        try:
            surface = read(archive.read(file.member), settings.max_faces)
            return encode(pose(surface, orientations[file.class_name]))
        except InputError as error:
            # Not the error itself, whose traceback would keep the file's bytes alive.
            return f"{file.member.path}: {error}"

    problems = []
    with closing(_load_in_order(load, files, settings.threads)) as results:
        for done, (file, result) in enumerate(zip(files, results, strict=True)):
            if done % _REPORT_EVERY_MESHES == 0:
                yield done, len(files)
            if isinstance(result, str):
                problems.append(result)
            elif not problems:
                writer.add(file.class_name, file.identity, result)
    refuse_any(f"{len(problems):,} of {len(files):,} meshes cannot be read", problems)
    duplicates = _same_bytes(archive, [file.member for file in files])
    yield len(files), len(files)
    return CollectionSummary(
        fingerprint=writer.finish(),
        source="modelnet10" if modelnet10_classes(layout) == layout.classes.keys() else "upload",
        classes=_describe(layout.classes, orientations),
        ignored=layout.ignored,
        duplicates=duplicates,
    )


def _load_in_order(
    load: Callable[[_MeshFile], EncodedMesh | str], files: Iterable[_MeshFile], threads: int
) -> Generator[EncodedMesh | str, None, None]:
    pool = ThreadPoolExecutor(threads, thread_name_prefix="import")
    pending: deque[tuple[Future[EncodedMesh | str], int]] = deque()
    in_flight = 0
    try:
        for file in files:
            size = file.member.info.file_size
            in_flight += size
            while pending and (in_flight > _BYTES_IN_FLIGHT or len(pending) >= _FILES_IN_FLIGHT):
                oldest, its_size = pending.popleft()
                in_flight -= its_size
                yield oldest.result()
            pending.append((pool.submit(load, file), size))
        while pending:
            yield pending.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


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
        ObjectClass(name=name, n_identities=len(identities), orientation=orientations[name])
        for name, identities in classes.items()
    ]
