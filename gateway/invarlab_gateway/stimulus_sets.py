"""Stimulus sets, rendered from a collection."""

from functools import partial

from fastapi import Request, Response

from invarlab_core.db.schema import JobKind
from invarlab_core.specs.checks import check_stimulus_set
from invarlab_core.specs.stimuli import StimulusSetSpec
from invarlab_gateway.collections import find_collection
from invarlab_gateway.context import Authenticated
from invarlab_gateway.jobs.results import add_result_routes
from invarlab_gateway.jobs.routes import IdempotencyKey, accepted, job_router
from invarlab_gateway.jobs.service import submit
from invarlab_gateway.jobs.views import JobStatus
from invarlab_gateway.uploads import require_upload

router = job_router(JobKind.STIMULUS_SET, "stimulus-sets")
add_result_routes(router, JobKind.STIMULUS_SET)


@router.post("", status_code=202)
def create_stimulus_set(
    spec: StimulusSetSpec,
    request: Request,
    response: Response,
    caller: Authenticated,
    idempotency_key: IdempotencyKey = None,
) -> JobStatus:
    """Render a set. Its results are a manifest, a calibration table and a contact sheet."""
    require_upload(caller, spec.recipe.background.photograph, "recipe.background.photograph")
    collection = find_collection(caller, spec.collection)
    if collection.summary:
        check_stimulus_set(spec, collection.summary, caller.settings)
    steps = partial(collection.then_plan, "plan_stimulus_set", spec)
    status = submit(caller, JobKind.STIMULUS_SET, spec, idempotency_key, steps)
    return accepted(status, request, response)
