"""The gRPC face of the feature service."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from itertools import chain

import grpc

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_features import messages, unit_engine
from invarlab_features.routing import ChangedError, Router
from invarlab_features.stored import MissingShardError, Project
from invarlab_proto.features.v1 import features_pb2, features_pb2_grpc
from invarlab_proto.rpc import answering

PROGRESS_STEP = 0.002


class Features(features_pb2_grpc.FeaturesServicer):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._router = Router(settings)

    def ListModels(
        self, request: features_pb2.ListModelsRequest, context: grpc.ServicerContext
    ) -> features_pb2.ModelList:
        with self._answering(context):
            entries = self._router.extractor.zoo.entries(request.search)
            return features_pb2.ModelList(
                models=[features_pb2.ModelEntry(**asdict(entry)) for entry in entries]
            )

    def ListLayers(
        self, request: features_pb2.ListLayersRequest, context: grpc.ServicerContext
    ) -> features_pb2.LayerList:
        with self._answering(context), self._project(request.project, context) as project:
            return self._router.layers(request, project)

    def DescribeModel(
        self, request: features_pb2.DescribeModelRequest, context: grpc.ServicerContext
    ) -> features_pb2.ModelDescription:
        with self._answering(context), self._project(request.project, context) as project:
            return self._router.describe(request, project)

    def Respond(
        self, request: features_pb2.RespondRequest, context: grpc.ServicerContext
    ) -> Iterator[features_pb2.Responses]:
        with self._answering(context), self._project(request.project, context) as project:
            ids = deque[str]()
            yield from messages.responses(ids, self._router.respond(request, project, ids))

    def Compare(
        self, request: features_pb2.CompareRequest, context: grpc.ServicerContext
    ) -> Iterator[features_pb2.Products]:
        asked = request.responses
        with self._answering(context), self._project(asked.project, context) as project:
            ids = project.compared_ids(asked.shard_keys)
            extractor, source = self._router.extractor, self._router.same_source(asked, project)
            readers = extractor.readers(source, messages.readouts(asked.readouts))
            images = partial(project.images, asked.shard_keys)
            progress = 0.0
            with closing(
                extractor.products(source, readers, images, len(ids), request.zscore)
            ) as events:
                for event in events:
                    if not isinstance(event, float):
                        yield from messages.products(*event, ids, progress)
                    elif event >= min(progress + PROGRESS_STEP, 1) or not context.is_active():
                        progress = event
                        yield features_pb2.Products(progress=progress)

    def Extract(
        self, request_iterator: Iterator[features_pb2.ExtractRequest], context: grpc.ServicerContext
    ) -> Iterator[features_pb2.Responses]:
        with self._answering(context):
            first = next(request_iterator, features_pb2.ExtractRequest())
            if not first.HasField("network"):
                raise InputError("the first message must name the network", "network")
            with self._project(first.network.project, context) as project:
                extractor = self._router.extractor
                source = self._router.source(first.network, project)
                readers = extractor.readers(source, messages.readouts(first.readouts))
                # Each message is answered before the next is read, as its sender may be waiting.
                for request in chain([first], request_iterator):
                    if request is not first and (request.HasField("network") or request.readouts):
                        raise InputError(
                            "only the first message names a network and read-outs", "network"
                        )
                    ids = deque(image.id for image in request.images)
                    images = [messages.pixels(image) for image in request.images]
                    groups = extractor.responses(source, readers, images.copy)
                    yield from messages.responses(ids, groups)

    def GetConvolution(
        self, request: features_pb2.GetConvolutionRequest, context: grpc.ServicerContext
    ) -> Iterator[features_pb2.Convolution]:
        with self._answering(context):
            model = unit_engine.required_model(messages.model_choice(request.model))
            found = self._router.engine.convolution(model, request.layer)
            if found is None:
                raise InputError(f"{request.layer} is not directly a convolution of another layer.")
            for chunk in messages.chunks(found.kernel, "<f4"):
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
        with self._answering(context):
            refined = self._router.engine.refine(
                [
                    (
                        unit_engine.required_model(messages.model_choice(each.model)),
                        messages.indices(each.units),
                    )
                    for each in request.members
                ],
                self._router.same_backend(request.runtime),
                request.layer,
                messages.grey_levels(request.image),
                messages.probes(request.probes),
                request.gain,
            )
            image = refined.image.astype("<f8").tobytes()
            return features_pb2.RefinedImage(image=image, mean_response=refined.mean_response)

    @contextmanager
    def _answering(self, context: grpc.ServicerContext) -> Iterator[None]:
        with answering(context, self._settings):
            try:
                yield
            except ChangedError as error:
                context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
            except MissingShardError as error:
                context.abort(grpc.StatusCode.NOT_FOUND, str(error))
            except MemoryError as error:
                context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"Memory ran out. {error}")

    def _project(self, name: str, context: grpc.ServicerContext) -> closing[Project]:
        return closing(Project(name, self._settings, context.is_active))
