"""Camera and shading: a scanline rasteriser with a depth buffer."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from invarlab_core.specs.stimuli import Recipe
from invarlab_renderer.mesh import Mesh
from invarlab_renderer.scene import Scene, Viewpoint

# (size, size) grey levels of an object, negative where there is none.
Layer = NDArray[np.int16]
Vector = tuple[float, float, float]

# Snapping to this grid makes a triangle's area exact, and keeps rounding in the camera's sines
# from deciding a pixel whose centre lies on an edge.
_SUBPIXELS = 65536.0
_DEPTH_STEPS = 2.0**40


def shaded_view(mesh: Mesh, azimuth: float, recipe: Recipe) -> Layer:
    """The mesh seen from `azimuth` degrees; at a negative one its front points to image left."""
    viewpoint = Viewpoint(azimuth, recipe.elevation or 0)
    return shaded_scene(mesh, Scene(viewpoint, recipe.camera_diameter), recipe)


def shaded_scene(mesh: Mesh, scene: Scene, recipe: Recipe) -> Layer:
    """Turning, moving and scaling act in the picture plane, so they change no perspective."""
    viewpoint, size = scene.viewpoint, recipe.size
    right, up, to_camera = camera_axes(viewpoint.azimuth, viewpoint.elevation)
    camera = _scaled(to_camera, recipe.distance)
    light = (
        _turned(to_camera, right, viewpoint.light)
        if recipe.light == "camera"
        else _scaled(recipe.light, 1)
    )
    focal_length = size / 2 / math.tan(math.radians(recipe.field_of_view / 2))
    focal_length *= scene.diameter / recipe.camera_diameter
    centre = (
        (size - 1) / 2 + _snapped(scene.right * size),
        (size - 1) / 2 - _snapped(scene.up * size),
    )

    points = np.empty((len(mesh.vertices), 3))
    cells = np.empty((len(mesh.vertices), 2), np.int16)
    axes = (_turned(right, up, -scene.rotation), _turned(up, right, scene.rotation), to_camera)
    _project(mesh.vertices, axes, float(recipe.distance), focal_length, centre, size, points, cells)
    fragments = np.empty((recipe.size, recipe.size), np.int64)
    layer = np.empty((recipe.size, recipe.size), np.int16)
    lighting = (camera, light, float(recipe.ambient))
    faces = np.asarray(mesh.faces, np.int32).view(np.uint32)
    _draw(mesh.vertices, faces, points, cells, lighting, fragments, layer)
    return layer


def camera_axes(azimuth: float, elevation: float) -> tuple[Vector, Vector, Vector]:
    turn, tilt = math.radians(azimuth), math.radians(elevation)
    sin_turn, cos_turn = math.sin(turn), math.cos(turn)
    sin_tilt, cos_tilt = math.sin(tilt), math.cos(tilt)
    right = (cos_turn, 0.0, sin_turn)
    up = (sin_turn * sin_tilt, cos_tilt, -cos_turn * sin_tilt)
    to_camera = (-sin_turn * cos_tilt, sin_tilt, cos_turn * cos_tilt)
    return right, up, to_camera


def _turned(vector: Vector, toward: Vector, degrees: float) -> Vector:
    if not degrees:
        return vector
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y, z = (cos * own + sin * other for own, other in zip(vector, toward, strict=True))
    return x, y, z


def _snapped(pixels: float) -> float:
    return round(pixels * _SUBPIXELS) / _SUBPIXELS


def _scaled(vector: Vector, length: float) -> Vector:
    norm = math.hypot(*vector)
    return vector[0] / norm * length, vector[1] / norm * length, vector[2] / norm * length


@njit(nogil=True, cache=True, error_model="numpy")
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(nogil=True, cache=True, error_model="numpy")
def _project(
    vertices: NDArray[np.float32],
    axes: tuple[Vector, Vector, Vector],
    distance: float,
    focal_length: float,
    centre: tuple[float, float],
    size: int,
    points: NDArray[np.float64],
    cells: NDArray[np.int16],
) -> None:
    """Fills points (n, 3) with x, y and nearness, and cells (n, 2) with the next column and row.

    Pixel centres have whole coordinates. Nearness is positive and linear in 1 / depth, so that
    interpolating it across the image is perspective-correct.
    """
    for index in range(len(vertices)):
        vertex = (vertices[index, 0], vertices[index, 1], vertices[index, 2])
        ahead = _dot(vertex, axes[2])
        shrink = 1 / (distance - ahead)
        x = (
            centre[0]
            + np.rint(_dot(vertex, axes[0]) * focal_length * shrink * _SUBPIXELS) / _SUBPIXELS
        )
        y = (
            centre[1]
            - np.rint(_dot(vertex, axes[1]) * focal_length * shrink * _SUBPIXELS) / _SUBPIXELS
        )
        points[index, 0] = x
        points[index, 1] = y
        points[index, 2] = (ahead + 2) * shrink * distance * _DEPTH_STEPS
        cells[index, 0] = min(max(math.ceil(x), 0), size)
        cells[index, 1] = min(max(math.ceil(y), 0), size)


@njit(nogil=True, cache=True, error_model="numpy")
def _shade(a: Vector, b: Vector, c: Vector, lighting: tuple[Vector, Vector, float]) -> int:
    """The grey level of that side of triangle abc which the camera sees."""
    camera, light, ambient = lighting
    u = (b[0] - a[0], b[1] - a[1], b[2] - a[2])
    v = (c[0] - a[0], c[1] - a[1], c[2] - a[2])
    normal = (u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0])
    length = math.sqrt(_dot(normal, normal))
    if length == 0:
        return -1
    cosine = _dot(normal, light) / math.copysign(length, _dot(normal, camera) - _dot(normal, a))
    return int(255 * (ambient + (1 - ambient) * max(cosine, 0.0)) + 0.5)


@njit(nogil=True, cache=True, error_model="numpy")
def _draw(
    vertices: NDArray[np.float32],
    faces: NDArray[np.uint32],
    points: NDArray[np.float64],
    cells: NDArray[np.int16],
    lighting: tuple[Vector, Vector, float],
    fragments: NDArray[np.int64],
    layer: Layer,
) -> None:
    """Fills `layer`. A triangle owns the pixel centres on its top and left edges.

    Each edge is followed from its upper end, so two triangles that share it agree to the bit on
    where it runs. A fragment is nearness above eight bits of grey: keeping the largest is a depth
    test whose ties do not depend on the order of faces.
    """
    size = len(layer)
    for row in range(size):
        for column in range(size):
            fragments[row, column] = -1

    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        # Most faces of a fine mesh fall between two rows or two columns of pixel centres.
        spans_columns = (cells[a, 0] ^ cells[b, 0]) | (cells[a, 0] ^ cells[c, 0])
        spans_rows = (cells[a, 1] ^ cells[b, 1]) | (cells[a, 1] ^ cells[c, 1])
        if min(spans_columns, spans_rows) == 0:
            continue

        # Top to bottom, then left to right, which also undoes any winding.
        if (points[b, 1], points[b, 0]) < (points[a, 1], points[a, 0]):
            a, b = b, a
        if (points[c, 1], points[c, 0]) < (points[b, 1], points[b, 0]):
            b, c = c, b
        if (points[b, 1], points[b, 0]) < (points[a, 1], points[a, 0]):
            a, b = b, a
        ax, ay, near_a = points[a, 0], points[a, 1], points[a, 2]
        bx, by, near_b = points[b, 0], points[b, 1], points[b, 2]
        cx, cy, near_c = points[c, 0], points[c, 1], points[c, 2]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area == 0:
            continue
        grey = _shade(
            (np.float64(vertices[a, 0]), np.float64(vertices[a, 1]), np.float64(vertices[a, 2])),
            (np.float64(vertices[b, 0]), np.float64(vertices[b, 1]), np.float64(vertices[b, 2])),
            (np.float64(vertices[c, 0]), np.float64(vertices[c, 1]), np.float64(vertices[c, 2])),
            lighting,
        )
        if grey < 0:
            continue
        near_per_x = ((near_b - near_a) * (cy - ay) - (near_c - near_a) * (by - ay)) / area
        near_per_y = ((near_c - near_a) * (bx - ax) - (near_b - near_a) * (cx - ax)) / area
        slope_ab, slope_bc = (bx - ax) / (by - ay), (cx - bx) / (cy - by)
        slope_ac = (cx - ax) / (cy - ay)

        for row in range(cells[a, 1], cells[c, 1]):
            on_long = ax + (row - ay) * slope_ac
            on_short = ax + (row - ay) * slope_ab if row < by else bx + (row - by) * slope_bc
            first = max(math.ceil(min(on_long, on_short)), 0)
            stop = min(math.ceil(max(on_long, on_short)), size)
            near_at_ax = near_a + (row - ay) * near_per_y
            for column in range(first, stop):
                fragment = int(near_at_ax + (column - ax) * near_per_x) << 8 | grey
                pixel = (np.uint64(row), np.uint64(column))  # unsigned: no test for wrapping
                fragments[pixel] = max(fragments[pixel], fragment)

    for row in range(size):
        for column in range(size):
            layer[row, column] = -1 if fragments[row, column] < 0 else fragments[row, column] & 255
