"""Models: the zoo, a project's own, and the layers of either."""

import re
from math import prod
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode

from fastapi import HTTPException, Query, Request
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import select

from invarlab_core.db.schema import Job, JobKind, JobState
from invarlab_core.errors import InputError
from invarlab_core.specs.base import Name
from invarlab_core.specs.documents import describe_errors, field_errors
from invarlab_core.specs.models import ModelSource, ModelSpec, Preprocessing
from invarlab_gateway.context import Authenticated, Caller
from invarlab_gateway.imports import find_import, import_steps
from invarlab_gateway.jobs.routes import Submission, job_router
from invarlab_gateway.jobs.views import JobStatus, Page
from invarlab_gateway.uploads import require_upload
from invarlab_proto.features.v1 import features_pb2
from invarlab_proto.models import DEADLINE_SECONDS, as_json, calling_features, list_layers

Source = TypeVar("Source", bound=ModelSource)

router = job_router(JobKind.MODEL, "models", listed=False)


class ModelEntry(BaseModel):
    name: str = Field(description="What a spec calls it: a name in the zoo, or a model's id")
    label: str | None = Field(None, description="Of a project's own model")
    family: str | None = None
    weights: list[str] = Field([], description="The usual ones first")


class LayerEntry(BaseModel):
    name: str
    type: str
    shape: list[int] = Field(description="For one image")
    n_units: int
    layout: str = Field(description="channels_first, channels_last, tokens or flat")
    prefix_tokens: int


class LayerPage(Page[LayerEntry]):
    preprocessing: Preprocessing


@router.get("")
def list_models(
    request: Request,
    caller: Authenticated,
    search: Annotated[str, Query(max_length=255, description="timm's models need one")] = "",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 500,
) -> Page[ModelEntry]:
    """The project's own models, and then the zoo."""
    own = select(Job).where(
        Job.project_id == caller.project, Job.kind == JobKind.MODEL, Job.deleted_at.is_(None)
    )
    with caller.database.read() as session:
        jobs = session.scalars(own.where(Job.state == JobState.SUCCEEDED).order_by(Job.created_at))
        entries = [ModelEntry(name=job.id, label=job.spec["label"] or job.name) for job in jobs]
    entries = [each for each in entries if search.lower() in str(each.label).lower()]
    with calling_features(caller.settings, wait_seconds=10) as (features, options):
        asked = features_pb2.ListModelsRequest(search=search)
        zoo = features.ListModels(asked, timeout=DEADLINE_SECONDS, **options)
    entries += [ModelEntry(**as_json(each)) for each in zoo.models]
    end = offset + limit
    query = urlencode({"search": search, "offset": end, "limit": limit})
    more = f"{request.url.path}?{query}" if end < len(entries) else None
    return Page(items=entries[offset:end], next=more)


@router.post("", status_code=202)
def create_model(spec: ModelSource, submission: Submission) -> JobStatus:
    """Check a checkpoint or an ONNX file, and give it an id that studies can use as a name."""
    spec = resolved(submission.caller, spec, "name")
    params = {"model": spec.model_dump(mode="json", exclude={"label"})}
    return submission.accept(JobKind.MODEL, spec, import_steps(JobKind.MODEL, params))


@router.get("/{name}/layers")
def get_layers(
    name: Name,
    caller: Authenticated,
    layers: Annotated[list[Name], Query(description="As in a spec")] = ["all"],  # noqa: B006
    size: Annotated[int | None, Query(ge=8, le=1024, description="Of the input")] = None,
) -> LayerPage:
    """The layers in the order in which the network computes them. Nothing is downloaded."""
    try:
        model = resolved(caller, ModelSource(name=name), "name")
        if size:
            resized = model.preprocessing.model_copy(update={"size": size})
            model = model.model_copy(update={"preprocessing": resized})
        found = list_layers(model, layers, caller.project, caller.settings)
    except InputError as error:
        if error.field in ("name", "model"):
            raise HTTPException(404, str(error)) from error
        raise
    entries = [
        LayerEntry(
            name=layer.name,
            type=layer.type,
            shape=list(layer.shape),
            n_units=prod(layer.shape),
            layout=layer.layout,
            prefix_tokens=layer.prefix_tokens,
        )
        for layer in found.layers
    ]
    preprocessing = Preprocessing.model_validate(as_json(found.preprocessing))
    return LayerPage(items=entries, next=None, preprocessing=preprocessing)


def resolved(caller: Caller, model: Source, field: str) -> Source:
    """The model with what its id stands for filled in, once its uploads are known to exist."""
    if re.fullmatch("[0-9a-f]{32}", model.name) and not model.onnx:
        stored = find_import(caller, JobKind.MODEL, model.name, field, "").spec
        given: dict[str, Any] = model.model_dump(mode="json", exclude_unset=True)
        for key in stored.keys() & given.keys() - {"name", "label"}:
            if getattr(model, key) != getattr(ModelSource.model_validate(stored), key):
                raise InputError(f"A model's id already fixes its {key}.", field)
        try:
            model = model.model_validate(stored | given | {"name": stored["name"]})
        except ValidationError as error:
            raise InputError(describe_errors(field_errors(error.errors())), field) from error
    for upload in (model.checkpoint, model.onnx):
        require_upload(caller, upload, field)
    return model


def checked_layers(
    caller: Caller, model: ModelSpec, layers: list[str], place: int
) -> features_pb2.LayerList:
    try:
        return list_layers(model, layers, caller.project, caller.settings)
    except InputError as error:
        raise InputError(str(error), f"models[{place}]") from error
