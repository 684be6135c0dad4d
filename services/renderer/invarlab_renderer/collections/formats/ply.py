"""PLY, binary and text: the `vertex` and `face` elements."""

import re
from dataclasses import dataclass, field

import numba
import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_renderer.collections.formats.rows import Indices, Rows, scan_rows
from invarlab_renderer.collections.formats.surface import Surface, check_face_count, triangulate

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*ply\s(.*?[\r\n])[ \t]*end_header[ \t]*(\r\n?|\n)", re.S)
_MOST_HEADER_BYTES = 1 << 20
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "int8": "i1",
    "uint8": "u1",
    "int16": "i2",
    "uint16": "u2",
    "int32": "i4",
    "uint32": "u4",
    "int64": "i8",
    "uint64": "u8",
    "float": "f4",
    "double": "f8",
    "float32": "f4",
    "float64": "f8",
}
_CORNER_LISTS = ("vertex_indices", "vertex_index")


@dataclass(frozen=True)
class _Property:
    name: str
    dtype: np.dtype[np.generic]
    count_bytes: int = 0  # of a list's length; zero for a single value


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)


# The wanted properties by name: their values end to end, and how many each row has.
_Columns = dict[str, tuple[NDArray[np.generic], Indices]]


def read_ply(data: bytes, max_faces: int) -> Surface:
    header = _HEADER.match(data, endpos=_MOST_HEADER_BYTES)
    if not header:
        raise InputError("it has no header from `ply` to `end_header`, in ASCII or UTF-8")
    encoding, elements = _parse_header(header[1].decode(errors="replace"))
    check_face_count(sum(each.count for each in elements if each.name == "face"), max_faces)
    if encoding == "ascii":
        columns = _text_columns(scan_rows(data, header.end()), elements)
    else:
        columns = _binary_columns(data, header.end(), elements, _BYTE_ORDERS[encoding] == ">")
    corner_lists = [columns[name] for name in _CORNER_LISTS if name in columns]
    if not corner_lists:
        raise InputError("it has no faces; a point cloud cannot be rendered")
    if not columns.keys() >= set("xyz"):
        raise InputError("its vertices have no x, y and z")
    vertices = np.stack([columns[axis][0].astype(np.float64) for axis in "xyz"], axis=1)
    corners, sizes = corner_lists[0]
    return triangulate(vertices, corners.astype(np.int64), sizes, max_faces)


def _parse_header(header: str) -> tuple[str, list[_Element]]:
    encoding = ""
    elements: list[_Element] = []

    def dtype(name: str) -> np.dtype[np.generic]:
        if name not in _TYPES:
            raise InputError(f"its header has the unknown type {name[:80]!r}")
        return np.dtype(_BYTE_ORDERS[encoding] + _TYPES[name])

    for line in header.splitlines():
        match line.split():
            case ["format", name, _] if name in _BYTE_ORDERS:
                encoding = name
            case ["element", name, count] if encoding and re.fullmatch("[0-9]{1,18}", count):
                elements.append(_Element(name, int(count)))
            case ["property", "list", count, item, name] if elements:
                elements[-1].properties.append(_Property(name, dtype(item), dtype(count).itemsize))
            case ["property", item, name] if elements:
                elements[-1].properties.append(_Property(name, dtype(item)))
            case ["format" | "element" | "property", *_]:
                raise InputError(f"its header has a line that is not understood: {line[:80]!r}")
    if not encoding:
        raise InputError("its header has no `format` line")
    return encoding, [element for element in elements if element.properties]


def _is_wanted(element: _Element, prop: _Property) -> bool:
    if prop.count_bytes:
        return element.name == "face" and prop.name in _CORNER_LISTS
    return element.name == "vertex" and prop.name in ("x", "y", "z")


def _text_columns(rows: Rows, elements: list[_Element]) -> _Columns:
    expected = sum(element.count for element in elements)
    if len(rows) != expected:
        raise InputError(
            f"it is {'truncated' if len(rows) < expected else 'too long'}: the header gives "
            f"{expected:,} lines, but {len(rows):,} follow"
        )
    columns: _Columns = {}
    for element in elements:
        own, rows = rows[: element.count], rows[element.count :]
        column = np.zeros(element.count, np.int64)
        for prop in element.properties:
            counts = np.ones_like(column)
            if prop.count_bytes:
                counts = own.integers(column, 1)
                own.require(counts >= 0, "has a list of negative length")
                column += 1
            if _is_wanted(element, prop):
                read = own.integers if prop.count_bytes else own.numbers
                columns[prop.name] = read(column, counts), counts
            column += counts
        own.require(column == own.lengths, "does not have the values that the header lists")
    return columns


def _binary_columns(data: bytes, start: int, elements: list[_Element], big: bool) -> _Columns:
    columns: _Columns = {}
    for element in elements:
        widths = np.array([(prop.count_bytes, prop.dtype.itemsize) for prop in element.properties])
        wanted = np.array([_is_wanted(element, prop) for prop in element.properties])
        least_row_bytes = sum(p.count_bytes or p.dtype.itemsize for p in element.properties)
        truncated = InputError(f"it is truncated within its {element.count:,} {element.name} rows")
        if start + element.count * least_row_bytes > len(data):
            raise truncated
        offsets, counts = np.empty((2, wanted.sum(), element.count), np.int64)
        start = _walk(np.frombuffer(data, np.uint8), start, widths, wanted, big, offsets, counts)
        if start > len(data):
            raise truncated
        for slot, index in enumerate(np.flatnonzero(wanted)):
            prop = element.properties[index]
            columns[prop.name] = _values_at(data, prop, offsets[slot], counts[slot]), counts[slot]
    if data[start:].strip():
        raise InputError(f"it is too long: {len(data) - start:,} bytes follow its last element")
    return columns


def _values_at(
    data: bytes, prop: _Property, offsets: Indices, counts: Indices
) -> NDArray[np.generic]:
    size = prop.dtype.itemsize
    at_every_byte = np.ndarray(len(data) - size + 1, prop.dtype, data, strides=(1,))
    before = np.cumsum(counts) - counts
    positions: Indices = np.repeat(offsets - before * size, counts) + np.arange(counts.sum()) * size
    return at_every_byte[positions]


@numba.njit(nogil=True, cache=True)
def _walk(
    data: NDArray[np.uint8],
    at: int,
    widths: Indices,
    wanted: NDArray[np.bool_],
    big_endian: bool,
    offsets: Indices,
    counts: Indices,
) -> int:
    """Note where each row keeps its wanted properties, and return where the element ends."""
    for row in range(offsets.shape[1]):
        slot = 0
        for prop in range(len(widths)):
            count_bytes = widths[prop, 0]
            if at + count_bytes > len(data):
                return len(data) + 1
            count = 0 if count_bytes else 1
            for byte in range(count_bytes):
                count = count * 256 + data[at + (byte if big_endian else count_bytes - 1 - byte)]
                count = min(count, len(data))
            at += count_bytes
            if wanted[prop]:
                offsets[slot, row], counts[slot, row] = at, count
                slot += 1
            at += count * widths[prop, 1]
    return at
