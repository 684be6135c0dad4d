"""A scanline rasteriser with a depth buffer and flat shading."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from invarlab_renderer.mesh import Mesh
from invarlab_renderer.stimuli.camera import Camera, Vector

# (size, size) grey levels of an object, negative where there is none.
Layer = NDArray[np.int16]

# Snapping to this grid makes a triangle's area exact, and keeps rounding in the camera's sines
# from deciding a pixel whose centre lies on an edge.
_SUBPIXELS = 65536.0
_DEPTH_STEPS = 2.0**40
_LANES = 8


def shaded(mesh: Mesh, camera: Camera) -> Layer:
    layer = np.empty((camera.size, camera.size), np.int16)
    _draw(mesh.vertices, mesh.faces.view(np.uint32), camera, layer)
    return layer


@njit(nogil=True, cache=True, error_model="numpy")
def _draw(
    vertices: NDArray[np.float32], faces: NDArray[np.uint32], camera: Camera, layer: Layer
) -> None:
    """A fragment is nearness above eight bits of grey: keeping the largest is a depth test whose
    ties do not depend on the order of faces."""
    size = len(layer)
    points, cells = np.empty((len(vertices), 3)), np.empty((len(vertices), 2), np.int16)
    top, bottom = _project(vertices, camera, points, cells)
    fragments = np.full((bottom - top) * size + _LANES, -1, np.int64)
    for face in _crossing_faces(faces, cells):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        # Top to bottom, then left to right, which also undoes any winding.
        a, b = _in_order(points, a, b)
        b, c = _in_order(points, b, c)
        a, b = _in_order(points, a, b)
        grey = _shade(_row(vertices, a), _row(vertices, b), _row(vertices, c), camera)
        if grey >= 0:
            corners = _row(points, a), _row(points, b), _row(points, c)
            _fill(corners, cells[a, 1], cells[c, 1], grey, fragments, top, size)

    pixels = layer.reshape(-1)
    pixels[:] = -1
    drawn = pixels[top * size : bottom * size]
    for pixel in range(len(drawn)):
        drawn[pixel] = -1 if fragments[pixel] < 0 else fragments[pixel] & 255


@njit(nogil=True, cache=True, error_model="numpy")
def _project(
    vertices: NDArray[np.float32],
    camera: Camera,
    points: NDArray[np.float64],
    cells: NDArray[np.int16],
) -> tuple[int, int]:
    """Fills points (n, 3) with x, y and nearness, and cells (n, 2) with the next column and row.
    Returns the range of rows that the mesh may cover.

    Pixel centres have whole coordinates. Nearness is positive and linear in 1 / depth, so that
    interpolating it across the image is perspective-correct.
    """
    size, focal_length = camera.size, camera.focal_length
    centre_x = (size - 1) / 2 + _snapped(camera.shift_right)
    centre_y = (size - 1) / 2 - _snapped(camera.shift_up)
    top, bottom = size, 0
    for index in range(len(vertices)):
        vertex = _row(vertices, index)
        ahead = _dot(vertex, camera.backward)
        shrink = 1 / (camera.distance - ahead)
        x = centre_x + _snapped(_dot(vertex, camera.right) * focal_length * shrink)
        y = centre_y - _snapped(_dot(vertex, camera.up) * focal_length * shrink)
        points[index, 0], points[index, 1] = x, y
        points[index, 2] = (ahead + 2) * shrink * camera.distance * _DEPTH_STEPS
        cells[index, 0] = min(max(math.ceil(x), 0), size)
        cells[index, 1] = row = min(max(math.ceil(y), 0), size)
        top, bottom = min(top, row), max(bottom, row)
    return top, bottom


@njit(nogil=True, cache=True)
def _crossing_faces(faces: NDArray[np.uint32], cells: NDArray[np.int16]) -> NDArray[np.uint32]:
    """Most faces of a fine mesh fall between two rows or two columns of pixel centres."""
    crossing, count = np.empty(len(faces), np.uint32), np.uint64(0)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        spans_columns = (cells[a, 0] ^ cells[b, 0]) | (cells[a, 0] ^ cells[c, 0])
        spans_rows = (cells[a, 1] ^ cells[b, 1]) | (cells[a, 1] ^ cells[c, 1])
        crossing[count] = face
        count += np.uint64(min(spans_columns, spans_rows) > 0)
    return crossing[:count]


@njit(nogil=True, cache=True, error_model="numpy")
def _shade(a: Vector, b: Vector, c: Vector, camera: Camera) -> int:
    """The grey level of that side of triangle abc which the camera sees."""
    u = (b[0] - a[0], b[1] - a[1], b[2] - a[2])
    v = (c[0] - a[0], c[1] - a[1], c[2] - a[2])
    normal = (u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0])
    length = math.sqrt(_dot(normal, normal))
    if length == 0:
        return -1
    side = _dot(normal, camera.position) - _dot(normal, a)
    cosine = _dot(normal, camera.light) / math.copysign(length, side)
    return int(255 * (camera.ambient + (1 - camera.ambient) * max(cosine, 0.0)) + 0.5)


@njit(nogil=True, cache=True, error_model="numpy", forceinline=True)
def _fill(
    corners: tuple[Vector, Vector, Vector],
    first_row: int,
    end_row: int,
    grey: int,
    fragments: NDArray[np.int64],
    top: int,
    size: int,
) -> None:
    """A triangle owns the pixel centres on its top and left edges.

    Each edge is followed from its upper end, so two triangles that share it agree to the bit on
    where it runs.
    """
    (ax, ay, near_a), (bx, by, near_b), (cx, cy, near_c) = corners
    area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
    if area == 0:
        return
    near_per_x = ((near_b - near_a) * (cy - ay) - (near_c - near_a) * (by - ay)) / area
    near_per_y = ((near_c - near_a) * (bx - ax) - (near_b - near_a) * (cx - ax)) / area
    slope_ab, slope_bc = (bx - ax) / (by - ay), (cx - bx) / (cy - by)
    slope_ac = (cx - ax) / (cy - ay)
    for row in range(first_row, end_row):
        on_long = ax + (row - ay) * slope_ac
        on_upper, on_lower = ax + (row - ay) * slope_ab, bx + (row - by) * slope_bc
        on_short = on_upper if row < by else on_lower  # both, so that it needs no branch
        column = min(max(math.ceil(min(on_long, on_short)), 0), size)
        stop = min(math.ceil(max(on_long, on_short)), size)
        near = (near_a + (row - ay) * near_per_y, ax, near_per_x)
        while True:
            _keep_nearer(fragments, (row - top) * size, column, stop, near, grey)  # type: ignore[call-arg]
            column += _LANES
            if column >= stop:
                break


@intrinsic
def _keep_nearer(
    _typing: Any, fragments: Any, row: Any, column: Any, stop: Any, near: Any, grey: Any
) -> tuple[Any, Any]:
    """For those of _LANES columns that lie before `stop`, with near = (at x, x, per column):

        fragment = int(near[0] + (column - near[1]) * near[2]) << 8 | grey
        fragments[row + column] = max(fragments[row + column], fragment)

    Most spans have a few pixels or none, and a loop over them would mispredict its end each time.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        fragments, row, column, stop, near, grey = arguments
        whole, real = ir.VectorType(ir.IntType(64), _LANES), ir.VectorType(ir.DoubleType(), _LANES)

        def spread(value: Any) -> Any:
            lanes = ir.VectorType(value.type, _LANES)(None)
            lanes = builder.insert_element(lanes, value, ir.IntType(32)(0))
            return builder.shuffle_vector(lanes, lanes, ir.VectorType(ir.IntType(32), _LANES)(None))

        at_x, x, slope = (spread(builder.extract_value(near, index)) for index in range(3))
        columns = builder.fadd(spread(builder.sitofp(column, real.element)), real([*range(_LANES)]))
        nearness = builder.fadd(at_x, builder.fmul(builder.fsub(columns, x), slope))
        # Before AVX-512, only this converts all lanes at once: the sum's low bits are the integer.
        truncate = builder.module.declare_intrinsic(
            f"llvm.trunc.v{_LANES}f64", (), ir.FunctionType(real, [real])
        )
        bias = real([1.5 * 2**52] * _LANES)
        biased = builder.fadd(builder.call(truncate, [nearness]), bias)
        nearness = builder.sub(builder.bitcast(biased, whole), builder.bitcast(bias, whole))
        new = builder.or_(builder.shl(nearness, whole([8] * _LANES)), spread(grey))
        start = context.make_array(signature.args[0])(context, builder, fragments).data
        place = builder.bitcast(builder.gep(start, [builder.add(row, column)]), whole.as_pointer())
        old = builder.load(place, align=8)
        inside = builder.fcmp_ordered("<", columns, spread(builder.sitofp(stop, real.element)))
        nearer = builder.select(builder.icmp_signed(">", new, old), new, old)
        builder.store(builder.select(inside, nearer, old), place, align=8)

    index = types.int64
    return types.void(fragments, index, index, index, near, index), emit


@njit(nogil=True, cache=True)
def _in_order(points: NDArray[np.float64], a: int, b: int) -> tuple[int, int]:
    is_level = points[b, 1] == points[a, 1]
    swap = (points[b, 1] < points[a, 1]) | (is_level & (points[b, 0] < points[a, 0]))
    return (b, a) if swap else (a, b)


@njit(nogil=True, cache=True)
def _row(table: NDArray[np.floating], index: int) -> Vector:
    return np.float64(table[index, 0]), np.float64(table[index, 1]), np.float64(table[index, 2])


@njit(nogil=True, cache=True)
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(nogil=True, cache=True)
def _snapped(pixels: float) -> float:
    return float(np.rint(pixels * _SUBPIXELS) / _SUBPIXELS)
