"""MAT files up to version 7. Version 7.3 is HDF5."""

import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np
from scipy.io import loadmat

from invarlab_analysis.recordings.files.variables import (
    DEEPEST,
    ENTRY_COST,
    Budget,
    Node,
    Unread,
    cell,
    plain,
)

_MATRIX, _COMPRESSED = 14, 15
_PLAIN_ELEMENTS = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _SPARSE, _OPAQUE = 1, 2, 3, 5, 17
_CHUNK = 1 << 20
NO_MATLAB_OBJECTS = Unread("it is sparse or a MATLAB object; save it with full, cellstr or struct")
Read = Callable[[int], bytes]


def read_matlab(path: Path, budget: Budget) -> dict[str, Node]:
    with path.open("rb") as file:
        _count_values(file, budget)
    variables = loadmat(str(path), appendmat=False, spmatrix=False)
    return {name: _node(value) for name, value in variables.items() if not name.startswith("__")}


def _node(value: object) -> Node:
    # SciPy gives MATLAB's objects as subclasses of an array.
    if type(value) is not np.ndarray:
        return NO_MATLAB_OBJECTS
    if value.dtype.names:
        return {field: _node(value[field]) for field in value.dtype.names}
    if value.dtype.kind == "O":
        return cell([_node(item) for item in value.flat], value.shape)
    return plain(value.squeeze())


def _count_values(file: IO[bytes], budget: Budget) -> None:
    """SciPy allocates whatever a header asks for, and tells the sizes only of the outermost
    arrays. This walks through all headers and keeps nothing."""
    order = "<" if file.read(128).endswith(b"IM") else ">"
    while tag := file.read(8):
        kind, size = struct.unpack(f"{order}II", tag)
        end = file.tell() + size
        if kind == _COMPRESSED:
            _count_element(_inflating(file), order, budget, 0)
        else:
            file.seek(-8, 1)
            _count_element(file.read, order, budget, 0)
        file.seek(end)


def _inflating(file: IO[bytes]) -> Read:
    inflater = zlib.decompressobj()

    def read(size: int) -> bytes:
        data = b""
        while len(data) < size and not inflater.eof:
            packed = inflater.unconsumed_tail or file.read(1 << 14)
            data += (more := inflater.decompress(packed, size - len(data)))
            if not (packed or more):
                break
        return data

    return read


def _count_element(read: Read, order: str, budget: Budget, depth: int, paid: int = 0) -> int:
    """Gives the element's length in bytes. `paid` bytes were counted with the array's shape."""
    kind, size = map(int, struct.unpack(f"{order}II", read(8)))
    if kind == _MATRIX:
        if size:
            _count_matrix(read, size, order, budget, depth)
        return 8 + size
    if kind & 0xFFFF not in _PLAIN_ELEMENTS:
        raise ValueError(f"an element has the unknown type {kind}")
    if kind >> 16:  # Up to four bytes share their tag.
        return 8
    padded = size + -size % 8
    budget.spend([max(0, padded - paid) // 8])
    for start in range(0, padded, _CHUNK):
        read(min(_CHUNK, padded - start))
    return 8 + padded


def _count_matrix(read: Read, size: int, order: str, budget: Budget, depth: int) -> None:
    array_class = struct.unpack(f"{order}4I", read(16))[2] & 0xFF
    if not _CELL <= array_class <= _OPAQUE:
        raise ValueError(f"an array has the unknown class {array_class}")
    size -= 16
    shape: tuple[int, ...] = (1,)
    if array_class != _OPAQUE:
        length = struct.unpack(f"{order}II", read(8))[1]
        if length > 256 or depth > DEEPEST:
            raise ValueError("an array has too many axes, or is nested too deeply")
        shape = struct.unpack(f"{order}{length // 4}i", read(length + -length % 8)[:length])
        size -= 8 + length + -length % 8
    count = 0 if array_class == _SPARSE else int(np.prod(shape, dtype=object))
    budget.spend([count, ENTRY_COST if array_class in (_CELL, _STRUCT, _OBJECT) else 1])
    while size > 0:
        size -= _count_element(read, order, budget, depth + 1, 8 * count)
