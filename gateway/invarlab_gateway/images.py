"""The images of a stimulus set or study: listed, singly as PNGs, and all in a zip."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Annotated

import grpc
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from invarlab_core import cache
from invarlab_core.db.schema import CacheEntry, JobKind, Json, Step
from invarlab_core.errors import InputError, patiently
from invarlab_core.levels import level_text
from invarlab_core.results import Cell, step_table
from invarlab_gateway.bodies import streaming
from invarlab_gateway.context import Authenticated, Caller
from invarlab_gateway.finished import finished_steps
from invarlab_gateway.jobs.views import Page
from invarlab_gateway.streams import INERT
from invarlab_proto.renderer.sets import StoredSet
from invarlab_proto.renderer.v1 import renderer_pb2, renderer_pb2_grpc
from invarlab_proto.rpc import calling

_HOLD_SECONDS = 300

MAX_LISTED_LEVELS = 360

SetName = Annotated[
    str | None, Query(alias="set", description="A set's name or key, if the job has several")
]


class ImageSet(BaseModel):
    name: str
    key: str
    labels: Json = Field(description="Its stimulus seed, and its settings in a sweep")
    n_images: int


class ImageEntry(BaseModel):
    row: int = Field(description="Its place in the set, from 0")
    manifest: dict[str, Cell]


class ImagePage(Page[ImageEntry]):
    total: int = Field(description="Of the images that match")
    classes: list[str]
    levels: list[str] = Field(description="Empty where levels are drawn at random")


@dataclass(frozen=True)
class _Stored:
    entry: ImageSet
    step: Step

    @cached_property
    def stimuli(self) -> StoredSet:
        return StoredSet.model_validate(self.step.params)


def image_router(kind: JobKind, path: str) -> APIRouter:
    router = APIRouter(prefix=f"/{path}", tags=[path])

    @router.get("/{job_id}/image-sets")
    def list_image_sets(job_id: str, caller: Authenticated) -> list[ImageSet]:
        return [each.entry for each in _sets(caller, kind, job_id)]

    @router.get("/{job_id}/images")
    def list_images(
        job_id: str,
        request: Request,
        caller: Authenticated,
        name: SetName = None,
        class_name: Annotated[str | None, Query(alias="class")] = None,
        level: str | None = None,
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    ) -> ImagePage:
        """A set's manifest, with the row by which each image is fetched."""
        rows = _manifest(caller, _chosen(caller, kind, job_id, name))
        levels = ["" if row.get("level") is None else level_text(str(row["level"])) for row in rows]
        found = [
            at
            for at, row in enumerate(rows)
            if class_name in (None, row["class"]) and (not level or level_text(level) == levels[at])
        ]
        end, distinct = offset + limit, [*filter(None, dict.fromkeys(levels))]
        is_random = any(row.get("within") for row in rows)
        more = request.url.include_query_params(offset=end)
        return ImagePage(
            items=[ImageEntry(row=at, manifest=rows[at]) for at in found[offset:end]],
            next=f"{more.path}?{more.query}" if end < len(found) else None,
            total=len(found),
            classes=[*dict.fromkeys(str(row["class"]) for row in rows)],
            levels=[] if is_random or len(distinct) > MAX_LISTED_LEVELS else distinct,
        )

    @router.get("/{job_id}/images.zip", **streaming("application/zip"))
    def get_images_as_zip(
        job_id: str, caller: Authenticated, name: SetName = None
    ) -> StreamingResponse:
        """Every image as a PNG, and manifest.csv. The zip imports again as a collection."""
        stored = _chosen(caller, kind, job_id, name)
        _count_in_cache(caller, stored)
        chunks = _zip_chunks(caller, stored)
        # Until the first one, a fault can still be told by the status.
        return StreamingResponse(
            chain([next(chunks)], chunks), headers=INERT, media_type="application/zip"
        )

    @router.get("/{job_id}/images/{row}.png", **streaming("image/png"))
    def get_image(
        job_id: str,
        row: str,
        caller: Authenticated,
        name: SetName = None,
        size: Annotated[int, Query(ge=0, le=1024, description="Shrinks it; 0 does not")] = 0,
    ) -> Response:
        stored = _chosen(caller, kind, job_id, name)
        if not (row.isdecimal() and len(row) < 12 and int(row) < stored.entry.n_images):
            raise HTTPException(404, f"The set's rows run from 0 to {stored.entry.n_images - 1}.")
        with caller.database.read() as session:
            is_counted = session.get(CacheEntry, (caller.project, stored.stimuli.prefix))
        if not is_counted:
            _count_in_cache(caller, stored)
        asked = renderer_pb2.GetImageRequest(
            set=stored.stimuli.request(caller.project), row=int(row), thumbnail_size=size
        )
        with _calling_renderer(caller) as (channel, options):
            image = renderer_pb2_grpc.RendererStub(channel).GetImage(asked, **options)
        return Response(image.png, headers=INERT, media_type="image/png")

    return router


def _sets(caller: Caller, kind: JobKind, job_id: str) -> list[_Stored]:
    found = finished_steps(caller, kind, job_id, "stimulus_set")
    names = [step.params["design"].get("name", "stimuli") for step, _ in found]
    uses, sets = Counter(names), []
    for name, (step, labels) in zip(names, found, strict=True):
        design = step.params["design"]
        entry = ImageSet(
            name=name if uses[name] == 1 else f"{name}-{step.key[:8]}",
            key=step.key,
            labels=labels | ({"stimulus_seed": design["seed"]} if "name" in design else {}),
            n_images=step.params["n_images"],
        )
        sets.append(_Stored(entry, step))
    return sets


def _chosen(caller: Caller, kind: JobKind, job_id: str, name: str | None) -> _Stored:
    sets = _sets(caller, kind, job_id)
    if not sets:
        raise HTTPException(404, "It has no images.")
    matching = [each for each in sets if name in (None, each.entry.name, each.entry.key)]
    if len(matching) != 1:
        raise InputError(f"Give one of: {', '.join(each.entry.name for each in sets)}.", "set")
    return matching[0]


def _manifest(caller: Caller, stored: _Stored) -> list[dict[str, Cell]]:
    table = step_table(caller.database, caller.project, stored.step.key, "manifest")
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows] if table else []


def _count_in_cache(caller: Caller, stored: _Stored) -> None:
    """The renderer makes evicted shards again, and they must count and stay while read."""
    sizes = {stored.stimuli.prefix: stored.stimuli.n_bytes}

    def hold() -> None:
        with caller.database.write() as session:
            cache.hold(session, stored.step, sizes, _HOLD_SECONDS)

    patiently(hold, seconds=10)


def _zip_chunks(caller: Caller, stored: _Stored) -> Iterator[bytes]:
    request, renewed = stored.stimuli.request(caller.project), time.monotonic()
    with _calling_renderer(caller) as (channel, options):
        for event in renderer_pb2_grpc.RendererStub(channel).ExportSet(request, **options):
            if time.monotonic() > renewed + _HOLD_SECONDS / 10:
                _count_in_cache(caller, stored)
                renewed = time.monotonic()
            yield event.zip_chunk


def _calling_renderer(caller: Caller) -> AbstractContextManager[tuple[grpc.Channel, Json]]:
    return calling("renderer", caller.settings.renderer_address, caller.settings, wait_seconds=10)
