"""What every reader returns: checked triangles, in the file's own frame and units."""

from dataclasses import dataclass

import mapbox_earcut
import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError


@dataclass(frozen=True)
class Surface:
    vertices: NDArray[np.float64]  # (n, 3)
    faces: NDArray[np.int64]  # (m, 3), each index in range(n)


def check_face_count(n_faces: int, max_faces: int) -> None:
    if n_faces > max_faces:
        raise InputError(
            f"it has {n_faces:,} faces, and the limit is {max_faces:,} (INVARLAB_MAX_FACES)"
        )


def triangulate(
    vertices: NDArray[np.float64],
    corners: NDArray[np.int64],
    sizes: NDArray[np.int64],
    max_faces: int,
) -> Surface:
    """Polygons as triangles. `corners` lists their vertices end to end; `sizes` counts them."""
    n_triangles = np.maximum(sizes - 2, 0)
    check_face_count(int(n_triangles.sum()), max_faces)
    if not n_triangles.any():
        raise InputError("it has no faces")
    if not np.isfinite(vertices).all():
        raise InputError("a vertex has a coordinate that is NaN or infinite")
    if corners.min() < 0 or corners.max() >= len(vertices):
        raise InputError(f"a face names a vertex that is not among the {len(vertices):,} it has")
    if (sizes == 3).all():
        return Surface(vertices, corners.reshape(-1, 3))

    polygon = np.repeat(np.arange(len(sizes)), n_triangles)
    starts = np.cumsum(sizes) - sizes
    first_triangles = np.cumsum(n_triangles) - n_triangles
    apex = starts[polygon]
    second = apex + 1 + np.arange(len(polygon)) - first_triangles[polygon]
    faces = corners[np.stack([apex, second, second + 1], axis=1)]

    # A fan covers its polygon exactly unless one of its triangles is turned against the whole.
    origin = vertices[faces[:, 0]]
    areas = np.cross(vertices[faces[:, 1]] - origin, vertices[faces[:, 2]] - origin)
    normals = np.array([np.bincount(polygon, part, len(sizes)) for part in areas.T], np.float64).T
    for concave in np.unique(polygon[np.einsum("ij,ij->i", areas, normals[polygon]) < 0]):
        ring = corners[starts[concave] :][: sizes[concave]]
        ears = ring[_clip_ears(vertices[ring], normals[concave])]
        fan = faces[first_triangles[concave] :][: n_triangles[concave]]
        # Collinear corners give fewer ears; the rows left over become empty faces.
        fan[:] = ring[0]
        fan[: len(ears)] = ears
    return Surface(vertices, faces)


def _clip_ears(ring: NDArray[np.float64], normal: NDArray[np.float64]) -> NDArray[np.uint32]:
    flat = np.ascontiguousarray(np.delete(ring - ring[0], np.abs(normal).argmax(), axis=1))
    ears = mapbox_earcut.triangulate_float64(flat, np.array([len(ring)], np.uint32))
    return np.asarray(ears, np.uint32).reshape(-1, 3)
