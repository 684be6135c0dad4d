"""Studies."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import Body, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from invarlab_core.db.schema import JobKind
from invarlab_core.errors import InputError
from invarlab_core.jobs.graph import StepPlan
from invarlab_core.specs.checks import require_within
from invarlab_core.specs.documents import describe_errors, field_errors
from invarlab_core.specs.image_sets import Transformed
from invarlab_core.specs.models import ModelSpec
from invarlab_core.specs.pattern_study import PatternStudySpec
from invarlab_core.specs.population_design import check_population, check_readout_bytes
from invarlab_core.specs.stimulus_sets import Design
from invarlab_core.specs.studies import RECORDING_KEYS, PopulationSpec, StudySpec
from invarlab_core.specs.unit_design import Layers, fit_study
from invarlab_core.specs.unit_layers import check_response_bytes, choose_layers
from invarlab_core.specs.unit_study import UnitStudySpec
from invarlab_gateway.bodies import streaming
from invarlab_gateway.collections import contents_of, find_collection
from invarlab_gateway.context import Authenticated, Caller
from invarlab_gateway.imports import Imported, find_import, then_plan
from invarlab_gateway.jobs.results import add_result_routes, artifact_response
from invarlab_gateway.jobs.routes import IdempotencyKey, accepted, job_router
from invarlab_gateway.jobs.service import submit
from invarlab_gateway.jobs.views import JobStatus
from invarlab_gateway.models import checked_layers, resolved
from invarlab_gateway.stimulus_sets import find_stimuli
from invarlab_gateway.uploads import require_upload
from invarlab_proto.models import layers_of

FirstSteps = Callable[[str], list[StepPlan]]

router = job_router(JobKind.STUDY, "studies")
add_result_routes(router, JobKind.STUDY)


@router.post("", status_code=202)
def create_study(
    spec: Annotated[StudySpec, Body()],
    request: Request,
    response: Response,
    caller: Authenticated,
    idempotency_key: IdempotencyKey = None,
) -> JobStatus:
    """Check a spec, in JSON or YAML, and start its study."""
    n_networks = sum(len(model.seeds) for model in spec.models)
    require_within(n_networks, "networks", caller.settings, "max_networks")
    models = [resolved(caller, model, f"models[{at}]") for at, model in enumerate(spec.models)]
    if models != spec.models:
        given = spec.model_dump(exclude_unset=True) | {"models": models}
        try:
            spec = spec.model_validate(given)
        except ValidationError as error:
            raise InputError(describe_errors(field_errors(error.errors()))) from error
    steps = _unit(caller, spec) if isinstance(spec, UnitStudySpec) else _population(caller, spec)
    return accepted(submit(caller, JobKind.STUDY, spec, idempotency_key, steps), request, response)


@router.get("/{job_id}/report", **streaming("text/html"))
def get_report(job_id: str, caller: Authenticated) -> StreamingResponse:
    return artifact_response(caller, JobKind.STUDY, job_id, "report.html")


def _unit(caller: Caller, spec: UnitStudySpec) -> FirstSteps:
    require_upload(caller, spec.stimuli.background.photograph, "stimuli.background.photograph")
    recordings = _recordings(caller, spec, "recordings")
    keys = [each.step.key for each in recordings]
    params: dict[str, Any] = {"spec": spec.model_dump(mode="json"), "recordings": keys}
    if not spec.collection:
        return partial(then_plan, "plan_unit_study", params, recordings)
    collection = find_collection(caller, spec.collection)
    # Ready-made images are fitted by the plan, which reads their manifest.
    contents = None if spec.factor else contents_of(collection)
    design = contents and fit_study(spec, contents, caller.settings)
    for place, model in enumerate(spec.models):
        layers = choose_layers(spec, model, partial(_layers, caller, model, place))
        if contents and design:
            check_response_bytes(design, contents, layers, caller.settings)
    params["import_step"] = collection.step.key
    return partial(then_plan, "plan_unit_study", params, [collection, *recordings])


def _layers(caller: Caller, model: ModelSpec, place: int, selectors: list[str]) -> Layers:
    return layers_of(checked_layers(caller, model, selectors, place))


def _recordings(caller: Caller, spec: PopulationSpec | UnitStudySpec, key: str) -> list[Imported]:
    return [
        find_import(caller, JobKind.RECORDING, each, f"{key}[{at}]", "Give a recording's id.")
        for at, each in enumerate(getattr(spec, key, []))
    ]


def _population(caller: Caller, spec: PopulationSpec) -> FirstSteps:
    params: dict[str, Any] = {"spec": spec.model_dump(mode="json"), "recordings": {}}
    imports, n_images = [], 0
    if shown := _stimuli(caller, spec):
        collection, design = shown
        imports.append(collection)
        params |= {"import_step": collection.step.key, "design": design.model_dump(mode="json")}
        if contents := contents_of(collection):
            n_images = check_population(spec, design, contents, caller.settings)
    for key in RECORDING_KEYS:
        recordings = _recordings(caller, spec, key)
        imports += recordings
        params["recordings"][key] = [each.step.key for each in recordings]
    for place, model in enumerate(spec.models):
        found = checked_layers(caller, model, model.layers or spec.layers, place)
        check_readout_bytes(spec, layers_of(found), n_images, caller.settings)
    return partial(then_plan, "plan_population_study", params, imports)


def _stimuli(caller: Caller, spec: PopulationSpec) -> tuple[Imported, Design] | None:
    if isinstance(spec, PatternStudySpec) and spec.collection:
        design = Transformed(transform=spec.transform, **dict(spec.presentation))
        return find_collection(caller, spec.collection), design
    return find_stimuli(caller, spec.stimuli, spec.fit) if spec.stimuli else None
