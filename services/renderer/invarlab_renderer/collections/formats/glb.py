"""Binary glTF 2: the triangles of the default scene, each placed by its nodes."""

import json
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_renderer.collections.formats.surface import Surface, check_face_count, triangulate

Json = dict[str, Any]

_HEADER = struct.Struct("<4sIII4s")
_CHUNK_HEADER_BYTES = 8
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_GEOMETRY_EXTENSIONS = {
    "KHR_draco_mesh_compression": "Draco compression",
    "EXT_meshopt_compression": "meshopt compression",
    "KHR_meshopt_compression": "meshopt compression",
    "EXT_mesh_gpu_instancing": "GPU instancing",
}
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


def read_glb(data: bytes, max_faces: int) -> Surface:
    magic, version, length, json_bytes, _ = _HEADER.unpack(data[: _HEADER.size].ljust(_HEADER.size))
    if (magic, version) != (b"glTF", 2):
        raise InputError("it is not a binary glTF file of version 2")
    if length > len(data):
        raise InputError(f"it is truncated: {len(data):,} of {length:,} bytes are there")
    json_end = _HEADER.size + json_bytes
    try:
        document = json.loads(data[_HEADER.size : json_end])
        return _read_scene(document, memoryview(data)[json_end + _CHUNK_HEADER_BYTES :], max_faces)
    except _MALFORMED as error:
        raise InputError(f"its glTF is malformed ({type(error).__name__}: {error})") from error


def _read_scene(document: Json, buffer: memoryview, max_faces: int) -> Surface:
    for extension, feature in _GEOMETRY_EXTENSIONS.items():
        if extension in document.get("extensionsUsed", []) + document.get("extensionsRequired", []):
            raise InputError(f"it uses {feature} ({extension}); export it without")
    vertices, faces = [np.empty((0, 3))], [np.empty(0, np.int64)]
    n_vertices = n_faces = 0
    for primitive, matrix in _placed_primitives(document):
        position = primitive["attributes"]["POSITION"]
        points = _accessor(document, buffer, position, 3)
        if "indices" in primitive:
            indices = _accessor(document, buffer, primitive["indices"], 1)[:, 0]
        else:
            indices = np.arange(len(points))
        mode = primitive.get("mode", _TRIANGLES)
        n_faces += len(indices) // 3 if mode == _TRIANGLES else max(len(indices) - 2, 0)
        check_face_count(n_faces, max_faces)
        if (indices >= len(points)).any() or (indices < 0).any():
            raise InputError(f"a face names a vertex that is not among the {len(points):,} it has")
        corners = _triangles(indices, mode).ravel().astype(np.int64, casting="safe")
        # Many small primitives may share one long list, and what none of them uses may be NaN.
        if len(corners) < len(points) or not np.isfinite(points).all():
            points, corners = points[corners], np.arange(len(corners))
        if document["accessors"][position].get("normalized"):
            points = np.maximum(points / np.iinfo(points.dtype).max, -1)
        # Not a matrix product, whose rounding could differ between copies of one vertex.
        vertices.append(sum(points[:, [k]] * matrix[:3, k] for k in range(3)) + matrix[:3, 3])
        faces.append(n_vertices + corners)
        n_vertices += len(points)
    return triangulate(
        np.concatenate(vertices), np.concatenate(faces), np.full(n_faces, 3), max_faces
    )


def _placed_primitives(document: Json) -> Iterator[tuple[Json, NDArray[np.float64]]]:
    if not document.get("scenes"):
        raise InputError("it has no scene")
    roots = document["scenes"][document.get("scene", 0)].get("nodes", [])
    waiting = [(index, np.eye(4)) for index in reversed(roots)]
    seen = set()
    while waiting:
        index, parent = waiting.pop()
        if index in seen:
            raise InputError(f"its nodes do not form a tree: node {index} is reached twice")
        seen.add(index)
        node = document["nodes"][index]
        matrix = parent @ _local_matrix(node)
        waiting += [(child, matrix) for child in reversed(node.get("children", []))]
        if "mesh" not in node:
            continue
        mesh = document["meshes"][node["mesh"]]
        if "skin" in node or any(node.get("weights", mesh.get("weights", []))):
            raise InputError("its shape depends on a skin or morph targets; export a static mesh")
        for primitive in mesh["primitives"]:
            if primitive.get("mode", _TRIANGLES) in (_TRIANGLES, _STRIP, _FAN):
                yield primitive, matrix


def _local_matrix(node: Json) -> NDArray[np.float64]:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T
    quaternion = np.array(node.get("rotation", (0, 0, 0, 1)), np.float64)
    x, y, z, w = quaternion / np.linalg.norm(quaternion)
    cross = np.array([(0, -z, y), (z, 0, -x), (-y, x, 0)])
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _accessor(document: Json, buffer: memoryview, index: int, width: int) -> NDArray[Any]:
    accessor = document["accessors"][index]
    if "sparse" in accessor or "bufferView" not in accessor:
        raise InputError("its geometry is in a sparse accessor; export it without")
    view = document["bufferViews"][accessor["bufferView"]]
    if view["buffer"] != 0 or "uri" in document["buffers"][0]:
        raise InputError("its geometry lies outside its binary chunk; export it as one file")
    dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
    start = view.get("byteOffset", 0)
    span = buffer[start : start + view["byteLength"]][accessor.get("byteOffset", 0) :]
    count, row_bytes = accessor["count"], width * dtype.itemsize
    stride = max(view.get("byteStride", 0), row_bytes)
    if (count - 1) * stride + row_bytes > len(span):
        raise InputError(f"it is malformed: accessor {index} runs past the end of its data")
    return np.ndarray((count, width), dtype, span, strides=(stride, dtype.itemsize))


def _triangles(indices: NDArray[Any], mode: int) -> NDArray[Any]:
    if mode == _TRIANGLES:
        return indices.reshape(-1, 3)
    first = indices[:-2] if mode == _STRIP else np.broadcast_to(indices[:1], indices[2:].shape)
    return np.stack([first, indices[1:-1], indices[2:]], axis=1)
