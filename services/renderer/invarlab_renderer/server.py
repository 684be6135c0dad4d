"""The gRPC face of the renderer."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing

import grpc

from invarlab_core import versions
from invarlab_core.settings import Settings
from invarlab_core.specs.collection import CollectionSpec
from invarlab_core.store import Store
from invarlab_proto.renderer.v1 import renderer_pb2, renderer_pb2_grpc
from invarlab_proto.renderer.v1.renderer_pb2 import (
    DescribeSetResponse,
    ExportSetResponse,
    Image,
    ImportCollectionResponse,
    ListImagesResponse,
    Progress,
)
from invarlab_proto.rpc import CHUNK_BYTES, answering
from invarlab_renderer.collections.importing import import_collection
from invarlab_renderer.collections.packs import read_index
from invarlab_renderer.designs import OpenSet, open_set
from invarlab_renderer.export import zipped_set
from invarlab_renderer.images.png import png
from invarlab_renderer.stimuli.calibration import Row
from invarlab_renderer.stimuli.contact_sheet import thumbnail

ROWS_PER_MESSAGE = 2000


class Renderer(renderer_pb2_grpc.RendererServicer):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def ImportCollection(
        self, request: renderer_pb2.ImportCollectionRequest, context: grpc.ServicerContext
    ) -> Iterator[ImportCollectionResponse]:
        with answering(context, self._settings):
            _require_version(context, request.version, versions.COLLECTIONS)
            spec = CollectionSpec.model_validate_json(request.spec_json)
            store = Store(self._settings.store_url, request.project)
            with closing(import_collection(spec, store, request.prefix, self._settings)) as work:
                try:
                    while True:
                        done, total = next(work)
                        yield ImportCollectionResponse(progress=Progress(done=done, total=total))
                except StopIteration as end:
                    yield ImportCollectionResponse(summary_json=end.value.model_dump_json())

    def ListImages(
        self, request: renderer_pb2.ListImagesRequest, context: grpc.ServicerContext
    ) -> Iterator[ListImagesResponse]:
        with answering(context, self._settings):
            store = Store(self._settings.store_url, request.project)
            images = read_index(store, request.collection_prefix)["images"]
            for rows in _in_parts([image["row"] for image in images]):
                yield ListImagesResponse(manifest_json=rows)

    def RenderSet(
        self, request: renderer_pb2.StimulusSet, context: grpc.ServicerContext
    ) -> Iterator[Progress]:
        with answering(context, self._settings):
            yield from _rendering(self._open(request, context))

    def DescribeSet(
        self, request: renderer_pb2.StimulusSet, context: grpc.ServicerContext
    ) -> Iterator[DescribeSetResponse]:
        with answering(context, self._settings):
            report = self._open(request, context).describe()
            for rows in _in_parts(report.manifest):
                yield DescribeSetResponse(manifest_json=rows)
            if report.calibration:
                yield DescribeSetResponse(calibration_json=json.dumps(report.calibration))
            yield DescribeSetResponse(contact_sheet_png=report.contact_sheet)

    def ExportSet(
        self, request: renderer_pb2.StimulusSet, context: grpc.ServicerContext
    ) -> Iterator[ExportSetResponse]:
        with answering(context, self._settings):
            stimuli = self._open(request, context)
            with closing(_rendering(stimuli)) as work:
                for progress in work:
                    yield ExportSetResponse(progress=progress)
            manifest, threads = stimuli.describe().manifest, self._settings.threads
            for chunk in zipped_set(manifest, stimuli.records(), threads, CHUNK_BYTES):
                yield ExportSetResponse(zip_chunk=chunk)

    def GetImage(
        self, request: renderer_pb2.GetImageRequest, context: grpc.ServicerContext
    ) -> Image:
        with answering(context, self._settings):
            pixels = self._open(request.set, context).image(request.row)
            if 0 < request.thumbnail_size < len(pixels):
                pixels = thumbnail(pixels, request.thumbnail_size)
            return Image(png=png(pixels))

    def _open(self, request: renderer_pb2.StimulusSet, context: grpc.ServicerContext) -> OpenSet:
        _require_version(context, request.version, versions.STIMULI)
        store = Store(self._settings.store_url, request.project)
        return open_set(
            request.design_json, store, request.collection_prefix, request.prefix, self._settings
        )


def _rendering(stimuli: OpenSet) -> Generator[Progress, None, None]:
    with closing(stimuli.render()) as work:
        for done in work:
            yield Progress(done=done, total=stimuli.n_images)


def _in_parts(rows: list[Row]) -> Iterator[str]:
    for start in range(0, len(rows), ROWS_PER_MESSAGE):
        yield json.dumps(rows[start : start + ROWS_PER_MESSAGE])


def _require_version(context: grpc.ServicerContext, asked: int, own: int) -> None:
    """During an upgrade, a result must not be stored under another algorithm's key."""
    if asked != own:
        context.abort(
            grpc.StatusCode.FAILED_PRECONDITION,
            f"The step was planned for algorithm {asked}, and this renderer has {own}. "
            "Submit it again once all services are upgraded.",
        )
