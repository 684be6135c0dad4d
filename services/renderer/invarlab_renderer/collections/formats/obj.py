"""Wavefront OBJ: the `v` and `f` lines of all objects and groups."""

import numpy as np

from invarlab_renderer.collections.formats.rows import scan_rows
from invarlab_renderer.collections.formats.surface import Surface, triangulate


def read_obj(data: bytes, max_faces: int) -> Surface:
    rows = scan_rows(data, slash_ends_number=True)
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
