"""Which of the two paths answers a request, and whether it still runs as its caller was told."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import chain, groupby
from typing import TYPE_CHECKING

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_features import messages, unit_engine
from invarlab_features.engine import Engine, Runtime
from invarlab_features.engine.interface import Floats, Images
from invarlab_features.libraries import imported
from invarlab_features.stored import Project
from invarlab_features.zoo.layers import select_layers
from invarlab_features.zoo.preprocessing import CAFFE_PREPROCESSING
from invarlab_proto.features.v1 import features_pb2

if TYPE_CHECKING:
    from invarlab_features.extraction.extractor import Extractor, Source


class ChangedError(Exception):
    """The numbers would not be those of the description that a request holds."""


class Router:
    def __init__(self, settings: Settings) -> None:
        self.engine = Engine(settings.device, settings.threads)
        self._units = unit_engine.UnitEngine(self.engine)
        self._settings = settings
        self._extractor: Extractor | None = None
        self._starting = threading.Lock()

    @property
    def extractor(self) -> "Extractor":
        """Made on first use, because its libraries take seconds to import."""
        with self._starting:
            if self._extractor is None:
                imported("torch")
                module = imported("invarlab_features.extraction.extractor")
                self._extractor = module.Extractor(self.engine, self._settings)
            return self._extractor

    def layers(
        self, request: features_pb2.ListLayersRequest, project: Project
    ) -> features_pb2.LayerList:
        choice = messages.model_choice(request.model)
        layers, preprocessing = unit_engine.chosen_layers(request.layers), CAFFE_PREPROCESSING
        if not (layers and unit_engine.model_of(choice)):
            outline = self.extractor.zoo.outline(choice, project.upload)
            layers, preprocessing = (
                list(select_layers(outline, request.layers)),
                outline.preprocessing,
            )
        return features_pb2.LayerList(
            layers=[
                messages.layer_message(layer, unit_engine.source_of(choice, layer.name))
                for layer in layers
            ],
            preprocessing=features_pb2.Preprocessing(**asdict(preprocessing)),
        )

    def describe(
        self, request: features_pb2.DescribeModelRequest, project: Project
    ) -> features_pb2.ModelDescription:
        choice = messages.model_choice(request.model)
        listed = self.layers(
            features_pb2.ListLayersRequest(model=request.model, layers=request.layers), project
        )
        description = partial(
            features_pb2.ModelDescription, layers=listed.layers, preprocessing=listed.preprocessing
        )
        model = unit_engine.model_of(choice)
        if (
            model
            and unit_engine.chosen_layers(request.layers)
            and request.precision in ("", "float32")
        ):
            return description(
                weights_hash=self._units.weights_hash(model),
                runtime=messages.runtime_message(self.engine.runtime(request.backend or "auto")),
                weights="random",
                training="random",
                family="caffe",
            )
        source = self.source(request, project)
        if source.runtime.precision == "float16":
            self.extractor.try_out(source, select_layers(source.outline, request.layers))
        return description(
            weights_hash=self._weights_hash(source),
            runtime=messages.runtime_message(source.runtime),
            weights=source.identity.weights,
            training=source.identity.training,
            family=source.outline.family,
        )

    def source(self, request: features_pb2.DescribeModelRequest, project: Project) -> "Source":
        return self.extractor.source(
            messages.model_choice(request.model),
            project.upload,
            request.backend or "auto",
            request.precision or "float32",
            project.is_waiting,
        )

    def same_source(self, request: features_pb2.RespondRequest, project: Project) -> "Source":
        asked = _given(request.runtime)
        network = features_pb2.DescribeModelRequest(
            model=request.model, backend=asked.backend, precision=asked.precision
        )
        source = self.source(network, project)
        if not (unit_engine.model_of(source.choice) and self._is_the_engine(asked)):
            _require_runtime(asked, source.runtime)
        _require_weights(request, self._weights_hash(source))
        return source

    def same_backend(self, asked: features_pb2.Runtime) -> str:
        _require_runtime(asked, self.engine.runtime(_given(asked).backend))
        return asked.backend

    def respond(
        self, request: features_pb2.RespondRequest, project: Project, ids: deque[str]
    ) -> Generator[list[Floats], None, None]:
        """Groups of responses in order. Their images' ids are in `ids` by then."""
        readouts = messages.readouts(request.readouts)
        model = unit_engine.model_of(messages.model_choice(request.model))
        n_listed = 0

        def pixels() -> Iterator[Images]:
            """It starts again after memory has run out."""
            nonlocal n_listed
            for number, shard in enumerate(project.shards(request.shard_keys)):
                if number == n_listed:
                    ids.extend(shard["id"].tolist())
                    n_listed += 1
                yield shard["pixels"]

        if not (
            model and unit_engine.takes_readouts(readouts) and self._is_the_engine(request.runtime)
        ):
            yield from self._extracted(request, project, lambda: chain.from_iterable(pixels()))
            return
        _require_weights(request, self._units.weights_hash(model))
        for is_taken, chunks in groupby(pixels(), unit_engine.takes_pixels):
            if is_taken:
                yield from self._units.responses(model, request.runtime.backend, chunks, readouts)
            else:
                for chunk in chunks:
                    yield from self._extracted(request, project, chunk.__iter__)

    def _extracted(
        self,
        request: features_pb2.RespondRequest,
        project: Project,
        images: Callable[[], Iterable[Images]],
    ) -> Generator[list[Floats], None, None]:
        source = self.same_source(request, project)
        readers = self.extractor.readers(source, messages.readouts(request.readouts))
        return self.extractor.responses(source, readers, images)

    def _is_the_engine(self, asked: features_pb2.Runtime) -> bool:
        return asked == messages.runtime_message(self.engine.runtime(_given(asked).backend))

    def _weights_hash(self, source: "Source") -> str:
        """Both paths give one network the same hash."""
        model = unit_engine.model_of(source.choice)
        return self._units.weights_hash(model) if model else source.identity.weights_hash


def _given(asked: features_pb2.Runtime) -> features_pb2.Runtime:
    if not asked.backend:
        raise InputError("give the runtime that DescribeModel returned", "runtime")
    return asked


def _require_runtime(asked: features_pb2.Runtime, runtime: Runtime) -> None:
    if (own := messages.runtime_message(runtime)) != asked:
        raise ChangedError(
            f"The study began on {_words(asked)}, but this service has {_words(own)}. "
            "Submit the study again."
        )


def _require_weights(request: features_pb2.RespondRequest, weights_hash: str) -> None:
    if request.weights_hash not in ("", weights_hash):
        raise ChangedError(
            f"The weights of {request.model.name} here are not those with which the study began. "
            "Submit the study again."
        )


def _words(runtime: features_pb2.Runtime) -> str:
    return f"{runtime.library_version} on {runtime.device_name} (engine {runtime.engine_version})"
