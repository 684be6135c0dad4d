"""Studies."""

from typing import Annotated

from fastapi import Body
from fastapi.responses import StreamingResponse

from invarlab_core.db.schema import JobKind
from invarlab_core.specs.studies import StudySpec
from invarlab_gateway.bodies import streaming
from invarlab_gateway.bundles import bundle_response
from invarlab_gateway.context import Authenticated
from invarlab_gateway.jobs.results import add_result_routes, artifact_response
from invarlab_gateway.jobs.routes import Submission, job_router
from invarlab_gateway.jobs.views import JobStatus
from invarlab_gateway.study_plans import Plan, checked

router = job_router(JobKind.STUDY, "studies")
add_result_routes(router, JobKind.STUDY)
dry_runs = job_router(JobKind.DRY_RUN, "dry-runs")


@router.post("", status_code=202)
def create_study(spec: Annotated[StudySpec, Body()], submission: Submission) -> JobStatus:
    """Check a spec, in JSON or YAML, and start its study."""
    spec, plan = checked(submission.caller, spec)
    return submission.accept(JobKind.STUDY, spec, plan.first_steps)


@router.get("/{job_id}/report", **streaming("text/html"))
def get_report(job_id: str, caller: Authenticated) -> StreamingResponse:
    return artifact_response(caller, JobKind.STUDY, job_id, "report.html")


@router.get("/{job_id}/bundle", **streaming("application/zip"))
def get_bundle(job_id: str, caller: Authenticated) -> StreamingResponse:
    """The spec and every input, from which another installation runs the study again."""
    return bundle_response(caller, job_id)


@dry_runs.post("", status_code=202)
def create_dry_run(spec: Annotated[StudySpec, Body()], submission: Submission) -> JobStatus:
    """Check a spec. The summary has its images, steps, cache hits, memory and disk."""
    spec, plan = checked(submission.caller, spec)
    steps = Plan("dry_run", {"kind": plan.kind, "params": plan.params}, plan.imports).first_steps
    return submission.accept(JobKind.DRY_RUN, spec, steps)
