"""Stimulus shards: up to 256 images in one .npy of records, so that ids travel with pixels."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invarlab_core.store import Store

SHARD_IMAGES = 256
# A file begins with a magic string, a version, and two bytes for the length of its header.
_PREAMBLE = 10

# Fields: id; the object's area, x, y, width and height; and uint8 pixels, which are size x size in
# grey and size x size x 3 in colour. Images shown as they are have NaN for the object's measures.
Shard = NDArray[Any]
OBJECT_MEASURES = ("object_area", "object_x", "object_y", "object_width", "object_height")


def empty_shard(
    ids: Sequence[str], size: int, colour: bool = False, extra: Sequence[tuple[str, str]] = ()
) -> Shard:
    """`extra` gives the names and NumPy types of further fields, which follow the pixels."""
    shard = np.empty(
        len(ids),
        [
            ("id", f"U{max(map(len, ids))}"),
            *((measure, "f4") for measure in OBJECT_MEASURES),
            ("pixels", "u1", (size, size, 3) if colour else (size, size)),
            *extra,
        ],
    )
    shard["id"] = ids
    return shard


def shard_keys(prefix: str, n_images: int) -> list[str]:
    return [f"{prefix}/{start:08d}.npy" for start in range(0, n_images, SHARD_IMAGES)]


def write_shard(store: Store, key: str, shard: Shard) -> None:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(shard))
    # NumPy joins them without holding the GIL, which the rendering threads need.
    parts = [np.frombuffer(header.getvalue(), np.uint8), shard.view(np.uint8)]
    store.put(key, np.concatenate(parts).data)


def read_shard(store: Store, key: str) -> Shard:
    """A read-only view of the stored bytes: np.load would copy each image twice."""
    data = store.get(key)
    count, dtype, start = _layout(data[:4096])
    return np.frombuffer(data, dtype, count, start)


def read_record(store: Store, key: str, index: int) -> np.void:
    """One image, without reading the others."""
    length = int.from_bytes(store.get_range(key, _PREAMBLE - 2, 2), "little")
    _, dtype, start = _layout(store.get_range(key, 0, _PREAMBLE + length))
    data = store.get_range(key, start + index * dtype.itemsize, dtype.itemsize)
    record: np.void = np.frombuffer(data, dtype)[0]
    return record


def _layout(beginning: bytes | memoryview) -> tuple[int, np.dtype[Any], int]:
    """The number and type of a file's records, and where they start."""
    header = io.BytesIO(beginning)
    np.lib.format.read_magic(header)
    (count,), _, dtype = np.lib.format.read_array_header_1_0(header)
    return count, dtype, header.tell()
