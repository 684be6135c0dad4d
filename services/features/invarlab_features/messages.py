"""Between the feature service's messages and its own types."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_features.engine import Runtime
from invarlab_features.engine.interface import Floats, Images, Indices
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


def responses(ids: Sequence[str], arrays: Sequence[Floats]) -> Iterator[features_pb2.Responses]:
    for place, array in enumerate(arrays):
        first, *_ = parts = chunks(array, "<f4")
        yield features_pb2.Responses(
            readout=place, ids=ids, chunk=first.tobytes(), n_units=array.shape[1]
        )
        for chunk in parts[1:]:
            yield features_pb2.Responses(readout=place, chunk=chunk.tobytes())


def products(
    place: int, found: Products, ids: Sequence[str], progress: float
) -> Iterator[features_pb2.Products]:
    for part, chunk in enumerate(chunks(found.matrix, "<f8")):
        yield features_pb2.Products(
            readout=place,
            ids=() if place or part else ids,
            chunk=chunk.tobytes(),
            magnitude=found.magnitude,
            progress=progress,
        )


def chunks(array: NDArray[Any], dtype: str) -> list[NDArray[np.uint8]]:
    """Views of the array's bytes; at least one."""
    data = np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8)
    return [data[start : start + CHUNK_BYTES] for start in range(0, max(len(data), 1), CHUNK_BYTES)]
