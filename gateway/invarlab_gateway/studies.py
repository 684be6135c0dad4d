"""Studies."""

from functools import partial

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from invarlab_core.db.schema import JobKind
from invarlab_core.errors import InputError
from invarlab_core.specs.unit_design import check_layers, check_response_bytes, fit_study
from invarlab_core.specs.unit_study import UnitStudySpec
from invarlab_gateway.bodies import streaming
from invarlab_gateway.collections import find_collection
from invarlab_gateway.context import Authenticated
from invarlab_gateway.jobs.results import add_result_routes, artifact_response
from invarlab_gateway.jobs.routes import IdempotencyKey, accepted, job_router
from invarlab_gateway.jobs.service import submit
from invarlab_gateway.jobs.views import JobStatus
from invarlab_gateway.uploads import require_upload
from invarlab_proto.models import describe_networks, layers_of

router = job_router(JobKind.STUDY, "studies")
add_result_routes(router, JobKind.STUDY)


@router.post("", status_code=202)
def create_study(
    spec: UnitStudySpec,
    request: Request,
    response: Response,
    caller: Authenticated,
    idempotency_key: IdempotencyKey = None,
) -> JobStatus:
    """Check a spec, in JSON or YAML, and start its study."""
    require_upload(caller, spec.stimuli.background.photograph, "stimuli.background.photograph")
    collection = find_collection(caller, spec.collection)
    design = collection.summary and fit_study(spec, collection.summary, caller.settings)
    for place, model in enumerate(spec.models):
        try:
            (network,) = describe_networks(model, model.seeds[:1], caller.settings, wait_seconds=10)
        except InputError as error:
            raise InputError(str(error), f"models[{place}]") from error
        check_layers(spec, layers_of(network), network.preprocessing.size)
        if design:
            check_response_bytes(design, layers_of(network), caller.settings)
    steps = partial(collection.then_plan, "plan_unit_study", spec)
    return accepted(submit(caller, JobKind.STUDY, spec, idempotency_key, steps), request, response)


@router.get("/{job_id}/report", **streaming("text/html"))
def get_report(job_id: str, caller: Authenticated) -> StreamingResponse:
    return artifact_response(caller, JobKind.STUDY, job_id, "report.html")
