"""Wavefront OBJ: the `v` and `f` lines of all objects and groups."""

import string

import numpy as np
from numpy.typing import NDArray

from invarlab_renderer.collections.formats.rows import Rows, scan_rows
from invarlab_renderer.collections.formats.surface import Surface, triangulate

_LETTERS = list(string.ascii_letters.encode())
_AFTER_FIRST_LETTER = _LETTERS + list(f"{string.whitespace}_".encode())


def read_obj(data: bytes, max_faces: int) -> Surface:
    rows = scan_rows(data, slash_ends_number=True)
    rows.require(_has_keyword(rows), "does not begin with an OBJ keyword, in ASCII or UTF-8")
    rows.require(~rows.beginning_with(b"surf"), "is a free-form surface; export it as polygons")
    is_vertex, is_face = rows.beginning_with(b"v"), rows.beginning_with(b"f")
    vertices = rows[is_vertex].numbers(1, 3).reshape(-1, 3)
    faces = rows[is_face]
    sizes = faces.lengths - 1
    faces.require(sizes >= 3, "has a face with fewer than three corners")
    written = faces.integers(1, sizes)
    # A negative index counts back from the last vertex above that face.
    vertices_above = np.repeat(np.cumsum(is_vertex)[is_face], sizes)
    corners = np.where(written < 0, vertices_above + written, written - 1)
    return triangulate(vertices, corners, sizes, max_faces)


def _has_keyword(rows: Rows) -> NDArray[np.bool_]:
    """Other keywords are passed over, so a garbled `v` or `f` line must not look like one."""
    text = np.frombuffer(rows.text, np.uint8)
    first, second = text[rows.offsets], text.take(rows.offsets + 1, mode="clip")
    return np.isin(first, _LETTERS) & np.isin(second, _AFTER_FIRST_LETTER)
