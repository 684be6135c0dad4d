"""A collection of images in the store: `images-N.bin` holds the files as they were uploaded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypedDict

from PIL import Image

from invarlab_core.errors import InputError
from invarlab_core.store import Store
from invarlab_renderer.collections.layout import natural_order
from invarlab_renderer.collections.manifest import Labels
from invarlab_renderer.collections.packs import pack_key
from invarlab_renderer.images.colours import eight_bit
from invarlab_renderer.images.decoding import decoded


class StoredImage(TypedDict):
    row: Labels
    """Its id, class, identity and file, and the manifest's other columns."""
    place: tuple[int, int, int]
    """Pack, offset and length."""


class StoredImages:
    """It may be shared between threads."""

    def __init__(self, store: Store, prefix: str, index: dict[str, Any], max_pixels: int) -> None:
        self._store, self._prefix, self._max_pixels = store, prefix, max_pixels
        self._white_level: float | None = index["white_level"]
        self.entries: list[StoredImage] = index["images"]  # in natural order of id

    def identities(self, class_name: str) -> list[str]:
        """The class's identities, in natural order."""
        return natural_order(self._by_class[class_name])

    def entry(self, class_name: str, identity: str) -> StoredImage:
        return self._by_class[class_name][identity]

    @cached_property
    def _by_class(self) -> dict[str, dict[str, StoredImage]]:
        classes: dict[str, dict[str, StoredImage]] = {}
        for entry in self.entries:
            members = classes.setdefault(str(entry["row"]["class"]), {})
            if members.setdefault(str(entry["row"]["identity"]), entry) is not entry:
                raise InputError("A transform needs one image per identity.", "collection")
        return classes

    def files(self, entries: Sequence[StoredImage]) -> list[memoryview]:
        """Those that lie end to end take one request to the store."""
        runs: list[list[tuple[int, int, int]]] = []
        end = None
        for pack, offset, length in (entry["place"] for entry in entries):
            if (pack, offset) != end:
                runs.append([])
            runs[-1].append((pack, offset, length))
            end = pack, offset + length
        files = []
        for run in runs:
            (pack, start, _), size = run[0], sum(length for _, _, length in run)
            data = self._store.get_range(pack_key(self._prefix, "images", pack), start, size)
            files += [data[offset - start :][:length] for _, offset, length in run]
        return files

    @contextmanager
    def opened(self, entry: StoredImage, data: memoryview) -> Iterator[Image.Image]:
        """Upright, as L, RGB or RGBA. Make it smaller before leaving, which bounds memory."""
        try:
            with decoded(data, self._max_pixels) as source:
                yield eight_bit(source, self._white_level).image
        except InputError as error:
            raise InputError(f"The image {entry['row']['file']} {error}") from error
