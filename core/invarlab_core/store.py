"""The artifact store: bytes under keys, in a folder or an S3-compatible bucket."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import IO, TYPE_CHECKING

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from invarlab_core.errors import UnavailableError
from invarlab_core.settings import BucketAccess

if TYPE_CHECKING:
    from obstore.store import S3Config

# Raise it when a release can no longer read, or would misread, what an earlier one stored.
FORMAT = 1
FORMAT_KEY = "invarlab.json"

_STREAM_BYTES = 8 << 20
# S3's least size of a part, and its greatest number of them.
_PART_BYTES, _MOST_PARTS = 5 << 20, 10_000
_KEY = re.compile(r"[\w-][\w.-]*(/[\w-][\w.-]*)*", re.ASCII)


class StoreFormatError(Exception):
    """Another release wrote the store."""


class Store:
    """One project's part of the store. A put is atomic; a missing key is a FileNotFoundError."""

    def __init__(self, url: str, project: str) -> None:
        self._project = _checked(project)
        self._objects = _open(url)

    def put(self, key: str, data: bytes | memoryview | IO[bytes]) -> None:
        # Parts are for files too large for memory; bytes would only be copied once more.
        in_parts, part_bytes = False, _PART_BYTES
        if not isinstance(data, bytes | memoryview):
            size = data.seek(0, os.SEEK_END)
            data.seek(0)
            in_parts, part_bytes = size > _PART_BYTES, max(_PART_BYTES, size // _MOST_PARTS + 1)
        with _reporting_outages():
            self._objects.put(self._path(key), data, use_multipart=in_parts, chunk_size=part_bytes)

    def get(self, key: str) -> memoryview:
        with _reporting_outages():
            return memoryview(self._objects.get(self._path(key)).bytes())

    def get_range(self, key: str, start: int, length: int) -> memoryview:
        with _reporting_outages():
            return memoryview(self._objects.get_range(self._path(key), start=start, length=length))

    def stream(self, key: str, first: int = 0, end: int | None = None) -> Iterator[memoryview]:
        """A missing key or an outage is raised at once, before any chunk is asked for."""
        size = self._size(key)
        end = size if end is None else end
        if end > size:
            raise FileNotFoundError(f"{key} is shorter than it was")
        # By ranges, because obstore streams a local file in 8 KiB reads.
        return (
            self.get_range(key, start, min(_STREAM_BYTES, end - start))
            for start in range(first, end, _STREAM_BYTES)
        )

    def copy_to(self, key: str, file: IO[bytes]) -> None:
        for chunk in self.stream(key):
            file.write(chunk)
        file.flush()

    def size(self, key: str) -> int | None:
        """The object's size in bytes, or None where there is no such object."""
        try:
            return self._size(key)
        except FileNotFoundError:
            return None

    def sizes(self, prefix: str) -> dict[str, int]:
        """The key and size of every object below `prefix`."""
        with _reporting_outages():
            return {
                entry["path"].removeprefix(f"{self._project}/"): entry["size"]
                for entry in self._objects.list(self._path(prefix)).collect()
            }

    def delete(self, key: str) -> None:
        with _reporting_outages(), suppress(FileNotFoundError):
            self._objects.delete(self._path(key))

    def delete_below(self, prefix: str) -> None:
        if isinstance(self._objects, LocalStore) and self._objects.prefix:
            # A listing shows neither folders nor the drafts that a killed writer left.
            with suppress(FileNotFoundError):
                shutil.rmtree(self._objects.prefix / self._path(prefix))
        elif keys := self.sizes(prefix):
            with _reporting_outages():
                self._objects.delete([self._path(key) for key in keys])

    def _size(self, key: str) -> int:
        with _reporting_outages():
            return self._objects.head(self._path(key))["size"]

    def _path(self, key: str) -> str:
        return f"{self._project}/{_checked(key)}"


def upload_key(sha256: str) -> str:
    return f"uploads/{sha256}"


def check_store(url: str) -> None:
    """Raise unless the store answers and has this release's format. A new one is given it."""
    objects = _open(url)
    with _reporting_outages():
        try:
            found = json.loads(bytes(objects.get(FORMAT_KEY).bytes()))["format"]
        except FileNotFoundError:
            objects.put(FORMAT_KEY, json.dumps({"format": (found := FORMAT)}).encode())
    if found != FORMAT:
        raise StoreFormatError(
            f"The store has format {found}, and this release reads only format {FORMAT}."
        )


def _open(url: str) -> LocalStore | S3Store:
    if url.startswith("s3://"):
        return _bucket(url)
    with _reporting_outages():
        return LocalStore.from_url(url, mkdir=True)


@cache
def _bucket(url: str) -> S3Store:
    """One for each process, so that connections are used again."""
    access = BucketAccess()
    config: S3Config = {"region": access.store_region}
    if access.store_endpoint:
        config["endpoint"] = access.store_endpoint
    if access.store_access_key:
        config["access_key_id"] = access.store_access_key
        config["secret_access_key"] = access.store_secret_key.get_secret_value()
    return S3Store.from_url(
        url,
        config=config,
        client_options={
            "allow_http": access.store_endpoint.startswith("http://"),
            # The second includes the whole body, so it must allow for gigabytes on a slow link.
            "read_timeout": timedelta(minutes=2),
            "timeout": timedelta(hours=1),
        },
        # A step that waits out an outage gives up its slot, so only a hiccup is retried here.
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=30)},
    )


@contextmanager
def _reporting_outages() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        # The cause names hosts and paths, so it goes only to the log.
        raise UnavailableError("The store is full, unreachable or refuses access.") from error


def _checked(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise ValueError(f"{key!r} is not a store key")
    return key
