"""A set's images as PNGs, in a zip that imports again as a collection."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from invarlab_renderer.collections.manifest import spreadsheet_safe
from invarlab_renderer.images.png import png
from invarlab_renderer.stimuli.calibration import Row
from invarlab_renderer.stimuli.sharding import StoredRecords

_LONGEST_NAME = 100
_READABLE_FILE = 0o100644 << 16


def zipped_set(
    manifest: Sequence[Row], records: StoredRecords, threads: int, chunk_bytes: int
) -> Iterator[bytes]:
    """The same set always gives the same bytes."""
    unsent = _Unsent()
    with zipfile.ZipFile(unsent, "w") as archive:
        for name, data in _files(manifest, records, threads):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = _READABLE_FILE
            archive.writestr(entry, data)
            if unsent.getbuffer().nbytes >= chunk_bytes:
                yield from unsent.take(chunk_bytes)
    yield from unsent.take(chunk_bytes)


def _files(
    manifest: Sequence[Row], records: StoredRecords, threads: int
) -> Iterator[tuple[str, bytes]]:
    names = [_file_name(row, len(manifest), each["id"]) for row, each in enumerate(manifest)]
    yield "manifest.csv", _csv(manifest, names)
    with ThreadPoolExecutor(threads, thread_name_prefix="export") as pool:
        for part, run in records.runs(0, [row["id"] for row in manifest]):
            yield from zip(names[part], pool.map(png, run["pixels"]), strict=True)


def _file_name(row: int, n_images: int, image_id: str) -> str:
    """The number keeps names apart on any file system, and in the set's order."""
    unaccented = unicodedata.normalize("NFKD", image_id).encode("ascii", "ignore").decode()
    name = re.sub(r"[^A-Za-z0-9.-]+", "_", unaccented)[-_LONGEST_NAME:]
    return f"images/{row + 1:0{len(str(n_images))}}_{name}.png"


def _csv(manifest: Sequence[Row], names: Sequence[str]) -> bytes:
    columns = [column for column in manifest[0] if column != "file"]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, ["file", *columns]))
    for name, row in zip(names, manifest, strict=True):
        writer.writerow([name, *(_cell(row[column]) for column in columns)])
    # Without the mark, Excel reads accents in a local code page.
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Any) -> Any:
    return spreadsheet_safe(value) if isinstance(value, str) else value


class _Unsent(io.BytesIO):
    """The end of a growing file. Zipfile may seek back in it to complete an entry's header, so
    that readers need not understand the streamed form of zip."""

    _sent = 0

    def tell(self) -> int:
        return self._sent + super().tell()

    def seek(self, position: int, whence: int = io.SEEK_SET, /) -> int:
        return self._sent + super().seek(position - self._sent * (whence == io.SEEK_SET), whence)

    def take(self, chunk_bytes: int) -> Iterator[bytes]:
        data = self.getvalue()
        self._sent += len(data)
        self.truncate(super().seek(0))
        return (data[start : start + chunk_bytes] for start in range(0, len(data), chunk_bytes))
