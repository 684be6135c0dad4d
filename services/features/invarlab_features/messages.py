"""Between the feature service's messages and its own types."""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_features.engine import Probes, Runtime
from invarlab_features.engine.interface import Doubles, Floats, Images, Indices
from invarlab_features.extraction.interface import Products, Projection, Readout
from invarlab_features.zoo.interface import (
    Initialisation,
    Layer,
    ModelChoice,
    PreprocessingOverrides,
)
from invarlab_proto.features.v1 import features_pb2
from invarlab_proto.rpc import CHUNK_BYTES


def model_choice(message: features_pb2.Model) -> ModelChoice:
    drawn, given = message.initialisation, message.preprocessing
    return ModelChoice(
        message.name,
        message.weights,
        message.seed,
        Initialisation(**{field.name: value for field, value in drawn.ListFields()}),
        PreprocessingOverrides(
            given.size or None,
            given.interpolation or None,
            tuple(given.mean) or None,
            tuple(given.sd) or None,
        ),
        message.onnx,
    )


def indices(units: features_pb2.Units) -> Indices:
    return np.array(units.indices, np.int64)


def readouts(messages: Sequence[features_pb2.Readout]) -> list[Readout]:
    return [
        Readout(
            each.layer,
            indices(each.units) if each.HasField("units") else None,
            each.pool,
            Projection(each.projection.size, each.projection.seed)
            if each.HasField("projection")
            else None,
        )
        for each in messages
    ]


def pixels(image: features_pb2.Image) -> Images:
    values, area = np.frombuffer(image.pixels, np.uint8), image.height * image.width
    if min(image.height, image.width) < 1 or len(values) not in (area, 3 * area):
        raise InputError(
            f"the image {image.id!r} has {len(values)} bytes, but its height {image.height} and "
            f"width {image.width} need one byte a pixel for grey, or three for RGB",
            "images",
        )
    return values.reshape(image.height, image.width, *([3] if len(values) > area else []))


def grey_levels(image: bytes) -> Doubles:
    side = math.isqrt(len(image) // 8)
    if len(image) != 8 * side**2:
        raise InputError(f"{len(image):,} bytes are not a square image of float64", "image")
    return np.frombuffer(image, "<f8").reshape(side, side)


def probes(message: features_pb2.Probes) -> Probes:
    return Probes(**{field.name: getattr(message, field.name) for field in fields(Probes)})


def layer_message(layer: Layer, source: str | None) -> features_pb2.Layer:
    return features_pb2.Layer(
        name=layer.name,
        shape=layer.shape,
        source=source or "",
        type=layer.type,
        layout=layer.layout,
        prefix_tokens=layer.prefix_tokens,
    )


def runtime_message(runtime: Runtime) -> features_pb2.Runtime:
    return features_pb2.Runtime(**asdict(runtime))


def responses(
    waiting: deque[str], groups: Generator[list[Floats], None, None]
) -> Iterator[features_pb2.Responses]:
    """Each group takes its rows' ids from the front of `waiting`."""
    with closing(groups):
        for arrays in groups:
            ids = [waiting.popleft() for _ in arrays[0]]
            for place, array in enumerate(arrays):
                parts = chunks(array, "<f4")
                yield features_pb2.Responses(
                    readout=place, ids=ids, chunk=next(parts), n_units=array.shape[1]
                )
                for chunk in parts:
                    yield features_pb2.Responses(readout=place, chunk=chunk)


def products(
    place: int, found: Products, ids: Sequence[str], progress: float
) -> Iterator[features_pb2.Products]:
    for part, chunk in enumerate(chunks(found.matrix, "<f8")):
        yield features_pb2.Products(
            readout=place,
            ids=() if place or part else ids,
            chunk=chunk,
            magnitude=found.magnitude,
            progress=progress,
        )


def chunks(array: NDArray[Any], dtype: str) -> Iterator[bytes]:
    """At least one."""
    data = np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8)
    for start in range(0, max(len(data), 1), CHUNK_BYTES):
        yield data[start : start + CHUNK_BYTES].tobytes()
