"""What stored collections have in common: items end to end in a few files, and an index."""

import json
from typing import Any

from invarlab_core.store import Store

FORMAT = 1
_PACK_BYTES = 16 << 20


class PackWriter:
    def __init__(self, store: Store, prefix: str, content: str) -> None:
        self._store, self._prefix, self._content = store, prefix, content
        self._pack: list[bytes] = []
        self._pack_bytes = 0
        self._n_packs = 0

    def add(self, data: bytes) -> tuple[int, int]:
        """The number of the item's pack, and its offset there."""
        if self._pack_bytes >= _PACK_BYTES:
            self._write_pack()
        self._pack.append(data)
        self._pack_bytes += len(data)
        return self._n_packs, self._pack_bytes - len(data)

    def finish(self, **index: object) -> None:
        self._write_pack()
        self._store.put(_index_key(self._prefix), json.dumps({"format": FORMAT, **index}).encode())

    def _write_pack(self) -> None:
        self._store.put(pack_key(self._prefix, self._content, self._n_packs), b"".join(self._pack))
        self._pack, self._pack_bytes = [], 0
        self._n_packs += 1


def read_index(store: Store, prefix: str) -> dict[str, Any]:
    index: dict[str, Any] = json.loads(bytes(store.get(_index_key(prefix))))
    if index["format"] != FORMAT:
        raise ValueError(
            f"{prefix} is stored in format {index['format']}, and this version reads {FORMAT}"
        )
    return index


def pack_key(prefix: str, content: str, number: int) -> str:
    return f"{prefix}/{content}-{number}.bin"


def _index_key(prefix: str) -> str:
    return f"{prefix}/index.json"
