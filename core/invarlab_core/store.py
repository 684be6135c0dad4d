"""The artifact store: bytes under keys, in a folder or an S3-compatible bucket."""

import re
from collections.abc import Iterator
from typing import IO

import obstore.store

_STREAM_BYTES = 8 << 20
_KEY = re.compile(r"[\w-][\w.-]*(/[\w-][\w.-]*)*", re.ASCII)


class Store:
    """One project's part of the store. A put is atomic; a missing key is a FileNotFoundError."""

    def __init__(self, url: str, project: str) -> None:
        self._project = _checked(project)
        self._objects = (
            obstore.store.LocalStore.from_url(url, mkdir=True)
            if url.startswith("file:")
            else obstore.store.from_url(url)
        )

    def put(self, key: str, data: bytes | memoryview | IO[bytes]) -> None:
        # Parts are for files too large for memory; bytes would only be copied once more.
        in_memory = isinstance(data, bytes | memoryview)
        self._objects.put(self._path(key), data, use_multipart=False if in_memory else None)

    def get(self, key: str) -> memoryview:
        return memoryview(self._objects.get(self._path(key)).bytes())

    def get_range(self, key: str, start: int, length: int) -> memoryview:
        return memoryview(self._objects.get_range(self._path(key), start=start, length=length))

    def stream(self, key: str) -> Iterator[memoryview]:
        # By ranges, because obstore streams a local file in 8 KiB reads.
        size = self._objects.head(self._path(key))["size"]
        return (
            self.get_range(key, start, min(_STREAM_BYTES, size - start))
            for start in range(0, size, _STREAM_BYTES)
        )

    def copy_to(self, key: str, file: IO[bytes]) -> None:
        for chunk in self.stream(key):
            file.write(chunk)
        file.flush()

    def size(self, key: str) -> int | None:
        """The object's size in bytes, or None where there is no such object."""
        try:
            return self._objects.head(self._path(key))["size"]
        except FileNotFoundError:
            return None

    def sizes(self, prefix: str) -> dict[str, int]:
        """The key and size of every object below `prefix`."""
        return {
            entry["path"].removeprefix(f"{self._project}/"): entry["size"]
            for entry in self._objects.list(self._path(prefix)).collect()
        }

    def delete_below(self, prefix: str) -> None:
        self._objects.delete([self._path(key) for key in self.sizes(prefix)])

    def _path(self, key: str) -> str:
        return f"{self._project}/{_checked(key)}"


def upload_key(sha256: str) -> str:
    return f"uploads/{sha256}"


def _checked(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise ValueError(f"{key!r} is not a store key")
    return key
