"""The gRPC face of the engine."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict

import grpc
import numpy as np
from numpy.typing import NDArray

from invarlab_core.settings import Settings
from invarlab_core.shards import read_shard
from invarlab_core.store import Store
from invarlab_features.engine import Engine, Model, Readout
from invarlab_proto.features.v1 import features_pb2, features_pb2_grpc
from invarlab_proto.rpc import CHUNK_BYTES, answering


class Features(features_pb2_grpc.FeaturesServicer):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._engine = Engine(settings.device, settings.threads)

    def DescribeModel(
        self, request: features_pb2.DescribeModelRequest, context: grpc.ServicerContext
    ) -> features_pb2.ModelDescription:
        with answering(context, self._settings):
            model = _model(request.model)
            return features_pb2.ModelDescription(
                layers=[
                    features_pb2.Layer(name=layer.name, shape=layer.shape)
                    for layer in self._engine.layers(model.name)
                ],
                input_size=self._engine.input_size(model.name),
                weights_hash=self._engine.weights_hash(model),
                runtime=self._runtime(request.backend or "auto"),
            )

    def Respond(
        self, request: features_pb2.RespondRequest, context: grpc.ServicerContext
    ) -> Iterator[features_pb2.Responses]:
        with answering(context, self._settings):
            backend = request.runtime.backend
            if (runtime := self._runtime(backend)) != request.runtime:
                context.abort(
                    grpc.StatusCode.FAILED_PRECONDITION,
                    f"The study began on {_words(request.runtime)}, but this service has "
                    f"{_words(runtime)}. Submit the study again.",
                )
            store = Store(self._settings.store_url, request.project)
            unanswered = deque[str]()

            def images() -> Iterator[NDArray[np.uint8]]:
                for key in request.shard_keys:
                    shard = read_shard(store, key)
                    unanswered.extend(shard["id"].tolist())
                    yield shard["pixels"]

            readouts = [_readout(readout) for readout in request.readouts]
            batches = self._engine.responses(_model(request.model), backend, images(), readouts)
            with closing(batches):
                for arrays in batches:
                    ids = [unanswered.popleft() for _ in arrays[0]]
                    for place, array in enumerate(arrays):
                        yield from _chunks(place, ids, array)

    def _runtime(self, backend: str) -> features_pb2.Runtime:
        return features_pb2.Runtime(**asdict(self._engine.runtime(backend)))


def _model(message: features_pb2.Model) -> Model:
    return Model(message.name, message.weights, message.seed)


def _readout(message: features_pb2.Readout) -> Readout:
    units = np.array(message.units.indices, np.int64) if message.HasField("units") else None
    return Readout(message.layer, units)


def _words(runtime: features_pb2.Runtime) -> str:
    return f"{runtime.library_version} on {runtime.device_name} (engine {runtime.engine_version})"


def _chunks(
    readout: int, ids: list[str], array: NDArray[np.float32]
) -> Iterator[features_pb2.Responses]:
    data = np.ascontiguousarray(array, "<f4").reshape(-1).view(np.uint8)
    for start in range(0, max(len(data), 1), CHUNK_BYTES):
        chunk = data[start : start + CHUNK_BYTES].tobytes()
        yield features_pb2.Responses(readout=readout, ids=() if start else ids, chunk=chunk)
