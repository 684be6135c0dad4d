"""A feature service of its own, called over gRPC as a worker calls it. The tests use it too."""

import os
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import psutil

from benchmarks.baseline_statistics import Array
from invarlab.stack.processes import reserve_port, start_service, stop_service
from invarlab_analysis.stats.products import Products
from invarlab_analysis.studies.streams import product_matrices, response_arrays
from invarlab_core.settings import Settings
from invarlab_core.shards import SHARD_IMAGES, empty_shard, shard_keys, write_shard
from invarlab_core.store import Store
from invarlab_proto.features.v1 import features_pb2, features_pb2_grpc
from invarlab_proto.models import calling_features

PROJECT = "default"


@dataclass(frozen=True)
class Stimuli:
    keys: list[str]
    ids: list[str]


@dataclass(frozen=True)
class Service:
    features: features_pb2_grpc.FeaturesStub
    options: dict[str, Any]
    settings: Settings
    process: psutil.Process
    log: Path

    @property
    def store(self) -> Store:
        return Store(self.settings.store_url, PROJECT)

    def put(self, images: Array) -> Stimuli:
        """Square grey or colour images."""
        stimuli = Stimuli(shard_keys(uuid4().hex, len(images)), list(map(str, range(len(images)))))
        for key, start in zip(stimuli.keys, range(0, len(images), SHARD_IMAGES), strict=True):
            rows = slice(start, start + SHARD_IMAGES)
            shard = empty_shard(stimuli.ids[rows], images.shape[1], colour=images.ndim == 4)
            shard["pixels"] = images[rows]
            write_shard(self.store, key, shard)
        return stimuli

    def describe(
        self, model: features_pb2.Model, layers: Sequence[str], **choices: str
    ) -> features_pb2.ModelDescription:
        request = features_pb2.DescribeModelRequest(
            project=PROJECT, model=model, layers=layers, **choices
        )
        return self.features.DescribeModel(request, **self.options)

    def request(
        self,
        model: features_pb2.Model,
        stimuli: Stimuli,
        layers: Sequence[str | features_pb2.Readout],
        **choices: str,
    ) -> features_pb2.RespondRequest:
        """For read-outs, or else for all units of the layers that some text selects."""
        readouts = [each for each in layers if not isinstance(each, str)]
        selectors = [each if isinstance(each, str) else each.layer for each in layers]
        description = self.describe(model, selectors, **choices)
        return features_pb2.RespondRequest(
            project=PROJECT,
            model=model,
            runtime=description.runtime,
            weights_hash=description.weights_hash,
            shard_keys=stimuli.keys,
            readouts=readouts or [features_pb2.Readout(layer=e.name) for e in description.layers],
        )

    def groups(
        self, request: features_pb2.RespondRequest, stimuli: Stimuli
    ) -> Iterator[tuple[int, int, Array]]:
        stream = self.features.Respond(request, **self.options)
        return response_arrays(stream, stimuli.ids, len(request.readouts))

    def respond(self, request: features_pb2.RespondRequest, stimuli: Stimuli) -> list[Array]:
        parts: list[list[Array]] = [[] for _ in request.readouts]
        for place, _, values in self.groups(request, stimuli):
            parts[place].append(values)
        return [np.concatenate(each) for each in parts]

    def compare(
        self, request: features_pb2.RespondRequest, stimuli: Stimuli, zscore: bool = False
    ) -> list[Products]:
        asked = features_pb2.CompareRequest(responses=request, zscore=zscore)
        stream = self.features.Compare(asked, **self.options)
        return [
            Products.of_network(matrix, request.runtime.precision, magnitude)
            for matrix, magnitude in product_matrices(
                stream, stimuli.ids, len(request.readouts), lambda _: None
            )
        ]


@contextmanager
def feature_service(**changes: object) -> Iterator[Service]:
    """With an empty store, and these settings."""
    with tempfile.TemporaryDirectory() as folder:
        values = {
            "store_url": Path(folder, "store").as_uri(),
            "scratch": folder,
            "service_token": secrets.token_urlsafe(32),
            "features_address": f"127.0.0.1:{reserve_port()}",
            **changes,
        }
        environment = {f"INVARLAB_{name.upper()}": str(value) for name, value in values.items()}
        single_threaded = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
        settings, log = Settings.model_validate(values), Path(folder, "log")
        process = start_service("features", os.environ | single_threaded | environment, log)
        try:
            with calling_features(settings) as (features, options):
                yield Service(features, options, settings, psutil.Process(process.pid), log)
        finally:
            stop_service(process)
