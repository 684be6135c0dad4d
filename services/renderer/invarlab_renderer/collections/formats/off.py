"""OFF, with or without colours, normals and texture coordinates."""

import re

from invarlab_core.errors import InputError
from invarlab_renderer.collections.formats.rows import scan_rows
from invarlab_renderer.collections.formats.surface import Surface, check_face_count, triangulate

# ModelNet has files with no break between the keyword and the counts.
_HEADER = re.compile(
    rb"""(?:\xef\xbb\xbf)? (?:\s|\#[^\r\n]*+)*+ (?:(?:ST)?C?N?OFF)? (?:\s|\#[^\r\n]*+)*+
    (\d{1,18}) [ \t]+ (\d{1,18}) (?:[ \t]+\d+)? [ \t]* (?=[\r\n\#]|\Z)""",
    re.VERBOSE | re.IGNORECASE,
)


def read_off(data: bytes, max_faces: int) -> Surface:
    header = _HEADER.match(data)
    if not header:
        raise InputError(
            "it does not begin with OFF and the numbers of vertices and faces, in ASCII or UTF-8"
        )
    n_vertices, n_faces = map(int, header.groups())
    check_face_count(n_faces, max_faces)
    rows = scan_rows(data, header.end())
    if len(rows) != n_vertices + n_faces:
        raise InputError(
            f"it is {'truncated' if len(rows) < n_vertices + n_faces else 'too long'}: the header "
            f"gives {n_vertices:,} vertices and {n_faces:,} faces, but {len(rows):,} lines follow"
        )
    vertices = rows[:n_vertices].numbers(0, 3).reshape(-1, 3)
    faces = rows[n_vertices:]
    sizes = faces.integers(0, 1)
    faces.require(sizes >= 0, "has a negative number of corners")
    return triangulate(vertices, faces.integers(1, sizes), sizes, max_faces)
