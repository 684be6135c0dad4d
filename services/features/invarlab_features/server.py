"""The gRPC face of the engine."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import asdict, fields

import grpc
import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_core.shards import read_shard
from invarlab_core.store import Store
from invarlab_features.engine import Engine, Model, Probes, Readout
from invarlab_proto.features.v1 import features_pb2, features_pb2_grpc
from invarlab_proto.rpc import CHUNK_BYTES, answering

# Each stream of whole early layers holds hundreds of megabytes, so the others wait their turn.
WIDE_UNITS, WIDE_STREAMS = 200_000, 3


class Features(features_pb2_grpc.FeaturesServicer):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._engine = Engine(settings.device, settings.threads)
        self._wide_streams = threading.Semaphore(WIDE_STREAMS)

    def DescribeModel(
        self, request: features_pb2.DescribeModelRequest, context: grpc.ServicerContext
    ) -> features_pb2.ModelDescription:
        with answering(context, self._settings):
            model = _model(request.model)
            return features_pb2.ModelDescription(
                layers=[
                    features_pb2.Layer(
                        name=layer.name,
                        shape=layer.shape,
                        source=self._engine.source(model.name, layer.name) or "",
                    )
                    for layer in self._engine.layers(model.name)
                ],
                preprocessing=features_pb2.Preprocessing(size=self._engine.input_size(model.name)),
                weights_hash=self._engine.weights_hash(model),
                runtime=self._runtime(request.backend or "auto"),
            )

    def Respond(
        self, request: features_pb2.RespondRequest, context: grpc.ServicerContext
    ) -> Iterator[features_pb2.Responses]:
        with answering(context, self._settings):
            backend = self._same_backend(request.runtime, context)
            store = Store(self._settings.store_url, request.project)
            unanswered = deque[str]()

            def images() -> Iterator[NDArray[np.uint8]]:
                for key in request.shard_keys:
                    shard = read_shard(store, key)
                    unanswered.extend(shard["id"].tolist())
                    yield shard["pixels"]

            readouts = [_readout(readout) for readout in request.readouts]
            batches = self._engine.responses(_model(request.model), backend, images(), readouts)
            sizes = {each.name: each.n_units for each in self._engine.layers(request.model.name)}
            n_units = sum(sizes[r.layer] if r.units is None else len(r.units) for r in readouts)
            with self._wide_streams if n_units > WIDE_UNITS else nullcontext(), closing(batches):
                for arrays in batches:
                    ids = [unanswered.popleft() for _ in arrays[0]]
                    for place, array in enumerate(arrays):
                        for part, chunk in enumerate(_chunks(array)):
                            rows = () if part else ids
                            yield features_pb2.Responses(readout=place, ids=rows, chunk=chunk)

    def GetConvolution(
        self, request: features_pb2.GetConvolutionRequest, context: grpc.ServicerContext
    ) -> Iterator[features_pb2.Convolution]:
        with answering(context, self._settings):
            found = self._engine.convolution(_model(request.model), request.layer)
            if found is None:
                raise InputError(f"{request.layer} is not directly a convolution of another layer.")
            for chunk in _chunks(found.kernel):
                yield features_pb2.Convolution(
                    kernel_shape=found.kernel.shape,
                    stride=found.stride,
                    padding=found.padding,
                    groups=found.groups,
                    chunk=chunk,
                )

    def RefineImage(
        self, request: features_pb2.RefineImageRequest, context: grpc.ServicerContext
    ) -> features_pb2.RefinedImage:
        with answering(context, self._settings):
            pixels, spots = np.frombuffer(request.image, "<f8"), request.probes
            refined = self._engine.refine(
                [(_model(each.model), _indices(each.units)) for each in request.members],
                self._same_backend(request.runtime, context),
                request.layer,
                pixels.reshape(math.isqrt(len(pixels)), -1),
                Probes(**{field.name: getattr(spots, field.name) for field in fields(Probes)}),
                request.gain,
            )
            image = refined.image.astype("<f8").tobytes()
            return features_pb2.RefinedImage(image=image, mean_response=refined.mean_response)

    def _same_backend(self, asked: features_pb2.Runtime, context: grpc.ServicerContext) -> str:
        if (own := self._runtime(asked.backend)) != asked:
            context.abort(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"The study began on {_words(asked)}, but this service has {_words(own)}. "
                "Submit the study again.",
            )
        return asked.backend

    def _runtime(self, backend: str) -> features_pb2.Runtime:
        return features_pb2.Runtime(**asdict(self._engine.runtime(backend)))


def _model(message: features_pb2.Model) -> Model:
    return Model(message.name, message.weights, message.seed)


def _indices(units: features_pb2.Units) -> NDArray[np.int64]:
    return np.array(units.indices, np.int64)


def _readout(message: features_pb2.Readout) -> Readout:
    units = _indices(message.units) if message.HasField("units") else None
    return Readout(message.layer, units)


def _words(runtime: features_pb2.Runtime) -> str:
    return f"{runtime.library_version} on {runtime.device_name} (engine {runtime.engine_version})"


def _chunks(array: NDArray[np.float32]) -> Iterator[bytes]:
    data = np.ascontiguousarray(array, "<f4").reshape(-1).view(np.uint8)
    for start in range(0, max(len(data), 1), CHUNK_BYTES):
        yield data[start : start + CHUNK_BYTES].tobytes()
