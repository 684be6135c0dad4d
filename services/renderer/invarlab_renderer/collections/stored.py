"""A collection in the store.

`meshes-N.bin` holds meshes end to end: each is its vertices as little-endian float32, then its
faces as little-endian int32. `index.json`, written last, says where each lies.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from invarlab_core.hashing import content_key
from invarlab_core.store import Store
from invarlab_renderer.mesh import Mesh

FORMAT = 1
_PACK_BYTES = 16 << 20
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

    def __init__(self, store: Store, prefix: str) -> None:
        self._store = store
        self._prefix = prefix
        self._classes: dict[str, dict[str, _Place]] = {}
        self._pack: list[bytes] = []
        self._pack_bytes = 0
        self._n_packs = 0

    def add(self, class_name: str, identity: str, mesh: EncodedMesh) -> None:
        if self._pack_bytes >= _PACK_BYTES:
            self._write_pack()
        self._classes.setdefault(class_name, {})[identity] = _Place(
            pack=self._n_packs,
            offset=self._pack_bytes,
            n_vertices=mesh.n_vertices,
            n_faces=mesh.n_faces,
            sha256=mesh.sha256,
        )
        self._pack.append(mesh.data)
        self._pack_bytes += len(mesh.data)

    def finish(self) -> str:
        """Write what is left and the index, and return the collection's fingerprint."""
        self._write_pack()
        index = {"format": FORMAT, "classes": self._classes}
        self._store.put(_index_key(self._prefix), json.dumps(index).encode())
        return content_key(
            [
                (class_name, identity, place["n_vertices"], place["sha256"])
                for class_name, places in self._classes.items()
                for identity, place in places.items()
            ]
        )

    def _write_pack(self) -> None:
        self._store.put(_pack_key(self._prefix, self._n_packs), b"".join(self._pack))
        self._pack, self._pack_bytes = [], 0
        self._n_packs += 1


class StoredCollection:
    """An imported collection. It may be shared between threads."""

    def __init__(self, store: Store, prefix: str) -> None:
        index = json.loads(bytes(store.get(_index_key(prefix))))
        if index["format"] != FORMAT:
            raise ValueError(
                f"{prefix} is stored in format {index['format']}, and this version reads {FORMAT}"
            )
        self._store = store
        self._prefix = prefix
        self._classes: dict[str, dict[str, _Place]] = index["classes"]

    def identities(self, class_name: str) -> list[str]:
        """The class's identities, in natural order."""
        return list(self._classes[class_name])

    def mesh(self, class_name: str, identity: str) -> Mesh:
        place = self._classes[class_name][identity]
        split = place["n_vertices"] * _ROW_BYTES
        data = self._store.get_range(
            _pack_key(self._prefix, place["pack"]),
            place["offset"],
            split + place["n_faces"] * _ROW_BYTES,
        )
        # The copies are aligned and writable, which the store's buffer need not be.
        return Mesh(
            np.frombuffer(data[:split], "<f4").astype(np.float32).reshape(place["n_vertices"], 3),
            np.frombuffer(data[split:], "<i4").astype(np.int32).reshape(place["n_faces"], 3),
        )


def _index_key(prefix: str) -> str:
    return f"{prefix}/index.json"


def _pack_key(prefix: str, number: int) -> str:
    return f"{prefix}/meshes-{number}.bin"
