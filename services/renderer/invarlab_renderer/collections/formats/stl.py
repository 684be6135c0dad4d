"""STL, binary and text."""

import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_renderer.collections.formats.rows import scan_rows
from invarlab_renderer.collections.formats.surface import Surface, check_face_count, triangulate

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_stl(data: bytes, max_faces: int) -> Surface:
    # Binary files may begin with "solid" too, so only the length tells the two kinds apart.
    n_faces = int.from_bytes(data[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    if len(data) == _HEADER_BYTES + n_faces * _FACET.itemsize:
        check_face_count(n_faces, max_faces)
        facets = np.frombuffer(data, _FACET, offset=_HEADER_BYTES)
        vertices = facets["corners"].astype(np.float64).reshape(-1, 3)
    else:
        vertices = _text_vertices(data)
    return triangulate(
        vertices, np.arange(len(vertices)), np.full(len(vertices) // 3, 3), max_faces
    )


def _text_vertices(data: bytes) -> NDArray[np.float64]:
    rows = scan_rows(data)
    if not rows[-1:].beginning_with(b"endsolid").any():
        raise InputError(
            "it is truncated, or not STL: it neither ends with `endsolid` nor has the length "
            "that a binary header gives"
        )
    is_vertex, is_end = rows.beginning_with(b"vertex"), rows.beginning_with(b"endfacet")
    n_corners = np.diff(np.cumsum(is_vertex)[is_end], prepend=0)
    rows[is_end].require(n_corners == 3, "ends a facet that does not have three vertices")
    if n_corners.sum() != is_vertex.sum():
        raise InputError("its last facet has no `endfacet`")
    return rows[is_vertex].numbers(1, 3).reshape(-1, 3)
