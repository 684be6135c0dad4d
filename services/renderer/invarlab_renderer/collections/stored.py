"""A collection of meshes in the store.

`meshes-N.bin` holds meshes end to end: each is its vertices as little-endian float32, then its
faces as little-endian int32. `index.json`, written last, says where each lies.
"""

import hashlib
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from invarlab_core.hashing import content_key
from invarlab_core.store import Store
from invarlab_renderer.collections.manifest import Labels
from invarlab_renderer.collections.packs import PackWriter, pack_key, read_index
from invarlab_renderer.mesh import Mesh

_ROW_BYTES = 12


class _Place(TypedDict):
    pack: int
    offset: int
    n_vertices: int
    n_faces: int
    sha256: str


@dataclass(frozen=True)
class EncodedMesh:
    data: bytes
    n_vertices: int
    n_faces: int
    sha256: str


def encode(mesh: Mesh) -> EncodedMesh:
    data = np.asarray(mesh.vertices, "<f4").tobytes() + np.asarray(mesh.faces, "<i4").tobytes()
    return EncodedMesh(data, len(mesh.vertices), len(mesh.faces), hashlib.sha256(data).hexdigest())


class CollectionWriter:
    """Identities keep the order in which they are added."""

    def __init__(self, packs: PackWriter) -> None:
        self._packs = packs
        self._classes: dict[str, dict[str, _Place]] = {}

    def add(self, class_name: str, identity: str, mesh: EncodedMesh) -> None:
        pack, offset = self._packs.add(mesh.data)
        self._classes.setdefault(class_name, {})[identity] = _Place(
            pack=pack,
            offset=offset,
            n_vertices=mesh.n_vertices,
            n_faces=mesh.n_faces,
            sha256=mesh.sha256,
        )

    def finish(self, labels: dict[str, dict[str, Labels]] | None = None) -> str:
        """Write what is left and the index, and return the collection's fingerprint."""
        self._packs.finish(classes=self._classes, labels=labels)
        meshes = [
            (class_name, identity, place["n_vertices"], place["sha256"])
            for class_name, places in self._classes.items()
            for identity, place in places.items()
        ]
        return content_key(meshes, labels) if labels else content_key(meshes)


class StoredCollection:
    """An imported collection of meshes. It may be shared between threads."""

    def __init__(self, store: Store, prefix: str, index: dict[str, Any] | None = None) -> None:
        index = index or read_index(store, prefix)
        self._store = store
        self._prefix = prefix
        self._classes: dict[str, dict[str, _Place]] = index["classes"]
        self._labels: dict[str, dict[str, Labels]] | None = index.get("labels")
        self.class_names = list(self._classes)

    def labels(self, class_name: str, identity: str) -> Labels:
        """Its row of the manifest, if there was one."""
        return self._labels[class_name][identity] if self._labels else {}

    def identities(self, class_name: str) -> list[str]:
        """The class's identities, in natural order."""
        return list(self._classes[class_name])

    def mesh(self, class_name: str, identity: str) -> Mesh:
        place = self._classes[class_name][identity]
        split = place["n_vertices"] * _ROW_BYTES
        data = self._store.get_range(
            pack_key(self._prefix, "meshes", place["pack"]),
            place["offset"],
            split + place["n_faces"] * _ROW_BYTES,
        )
        # The copies are aligned and writable, which the store's buffer need not be.
        return Mesh(
            np.frombuffer(data[:split], "<f4").astype(np.float32).reshape(place["n_vertices"], 3),
            np.frombuffer(data[split:], "<i4").astype(np.int32).reshape(place["n_faces"], 3),
        )
