"""From a file's triangles to the canonical `Mesh`."""

import numba
import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_core.specs.collection import Axis, Orientation
from invarlab_renderer.collections.formats.surface import Surface
from invarlab_renderer.mesh import Mesh

# A face is empty when its height is lost in rounding: float32's, against its own longest edge,
# or float64's, against its distance from the origin.
_FLAT = 1e-7
_ROUNDING = 1e-15


def pose(surface: Surface, orientation: Orientation) -> Mesh:
    """Centre, scale and turn a surface, and leave out all that cannot change its picture.

    Empty faces go first, so that they do not stretch the bounding box. Shading is two-sided, so
    winding is not kept: flipped and doubled faces give the same arrays as clean ones.
    """
    visible, box = _visible_faces(surface.vertices, surface.faces)
    if not visible.any():
        raise InputError("it has no extent: all of its faces have zero area")
    centre, radius = box.mean(axis=0), np.linalg.norm(box[1] - box[0]) / 2
    points = _posed_points(surface.vertices, centre, radius, _rotation(orientation))
    vertices, faces = _weld(points, surface.faces, visible)
    if not len(faces):
        raise InputError("its faces are vanishingly small beside the distances between them")
    return Mesh(vertices, faces)


def _rotation(orientation: Orientation) -> NDArray[np.float64]:
    (ux, uy, uz), (fx, fy, fz) = up, front = _unit(orientation.up), _unit(orientation.front)
    # Right is up x front, as X is Y x Z, so this never mirrors.
    return np.array([(uy * fz - uz * fy, uz * fx - ux * fz, ux * fy - uy * fx), up, front])


def _unit(axis: Axis) -> list[float]:
    return [float(f"{axis[0]}1") if axis[1] == name else 0.0 for name in "XYZ"]


@numba.njit(nogil=True, cache=True)
def _posed_points(
    vertices: NDArray[np.float64],
    centre: NDArray[np.float64],
    radius: float,
    rotation: NDArray[np.float64],
) -> NDArray[np.float32]:
    points = np.empty((len(vertices), 3), np.float32)
    sources = np.abs(rotation).argmax(axis=1)
    for vertex in range(len(vertices)):
        for axis, source in enumerate(sources):
            # Unused vertices may lie too far out for float32.
            unit = min(max((vertices[vertex, source] - centre[source]) / radius, -1), 1)
            # Adding zero turns -0 into 0, which must have the same bits.
            points[vertex, axis] = np.float32(unit * rotation[axis, source]) + np.float32(0)
    return points


@numba.njit(nogil=True, cache=True)
def _visible_faces(
    vertices: NDArray[np.float64], faces: NDArray[np.int64]
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Which faces have an area, and the lowest and highest corner of their bounding box."""
    visible = np.zeros(len(faces), np.bool_)
    used = np.zeros(len(vertices), np.bool_)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, z = vertices[a, 0], vertices[a, 1], vertices[a, 2]
        ux, uy, uz = vertices[b, 0] - x, vertices[b, 1] - y, vertices[b, 2] - z
        vx, vy, vz = vertices[c, 0] - x, vertices[c, 1] - y, vertices[c, 2] - z
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        edge = np.sqrt(max(ux * ux + uy * uy + uz * uz, vx * vx + vy * vy + vz * vz))
        least_height = _FLAT * edge + _ROUNDING * (abs(x) + abs(y) + abs(z))
        if np.sqrt(nx * nx + ny * ny + nz * nz) > edge * least_height:
            visible[face] = used[a] = used[b] = used[c] = True
    box = np.empty((2, 3))
    for axis in range(3):
        low, high = np.inf, -np.inf
        for vertex in range(len(vertices)):
            if used[vertex]:
                low, high = min(low, vertices[vertex, axis]), max(high, vertices[vertex, axis])
        box[0, axis], box[1, axis] = low, high
    return visible, box


def _weld(
    points: NDArray[np.float32], faces: NDArray[np.int64], visible: NDArray[np.bool_]
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """One vertex per position, numbered by first use, and one face per set of vertices."""
    ordered = _order_corners(points, faces, visible, _first_equal_rows(points.view(np.int32)))
    distinct = ordered.compress(_first_equal_rows(ordered) == np.arange(len(ordered)), axis=0)
    used = _renumber(distinct, len(points))
    return points.take(used, axis=0), distinct


@numba.njit(nogil=True, cache=True)
def _first_equal_rows(rows: NDArray[np.int32]) -> NDArray[np.int32]:
    """For each row of three, the index of the first that equals it, from an open hash table."""
    size = 1
    while size < 2 * len(rows):
        size *= 2
    table = np.zeros(size, np.int32)  # a row's index plus one; zero is free
    first = np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        a, b, c = rows[row, 0], rows[row, 1], rows[row, 2]
        mixed = a * 0x2545F4914F6CDD1D + b * 0x1B03738712FAD5C9 + c * 0x5851F42D4C957F2D
        slot = (mixed >> 36) & (size - 1)
        while table[slot]:
            other = table[slot] - 1
            if rows[other, 0] == a and rows[other, 1] == b and rows[other, 2] == c:
                break
            slot = (slot + 1) & (size - 1)
        else:
            table[slot] = row + 1
        first[row] = table[slot] - 1
    return first


@numba.njit(nogil=True, cache=True)
def _order_corners(
    points: NDArray[np.float32],
    faces: NDArray[np.int64],
    visible: NDArray[np.bool_],
    welded: NDArray[np.int32],
) -> NDArray[np.int32]:
    """The visible faces on welded vertices, each with its corners sorted by position."""

    def before(a: int, b: int) -> bool:
        if points[a, 0] != points[b, 0]:
            return bool(points[a, 0] < points[b, 0])
        if points[a, 1] != points[b, 1]:
            return bool(points[a, 1] < points[b, 1])
        return bool(points[a, 2] < points[b, 2])

    ordered = np.empty((len(faces), 3), np.int32)
    n = 0
    for face in range(len(faces)):
        a, b, c = welded[faces[face, 0]], welded[faces[face, 1]], welded[faces[face, 2]]
        if not visible[face] or (a == b) | (b == c) | (a == c):
            continue
        if before(b, a):
            a, b = b, a
        if before(c, b):
            b, c = c, b
        if before(b, a):
            a, b = b, a
        ordered[n, 0], ordered[n, 1], ordered[n, 2] = a, b, c
        n += 1
    return ordered[:n]


@numba.njit(nogil=True, cache=True)
def _renumber(faces: NDArray[np.int32], n_vertices: int) -> NDArray[np.int32]:
    """Number the vertices in `faces` by first use, in place, and return their old numbers."""
    ranks = np.zeros(n_vertices, np.int32)  # from one; zero is not seen yet
    used = np.empty(n_vertices, np.int32)
    n = 0
    for face in range(len(faces)):
        for corner in range(3):
            vertex = faces[face, corner]
            if not ranks[vertex]:
                used[n] = vertex
                n += 1
                ranks[vertex] = n
            faces[face, corner] = ranks[vertex] - 1
    return used[:n]
