"""Recordings: brain responses or RDMs."""

from fastapi import Request, Response

from invarlab_core import versions
from invarlab_core.db.schema import JobKind
from invarlab_core.specs.recording import RecordingSpec
from invarlab_gateway.context import Authenticated
from invarlab_gateway.imports import submit_import
from invarlab_gateway.jobs.routes import IdempotencyKey, accepted, job_router
from invarlab_gateway.jobs.views import JobStatus
from invarlab_gateway.uploads import require_upload

router = job_router(JobKind.RECORDING, "recordings")


@router.post("", status_code=202)
def create_recording(
    spec: RecordingSpec,
    request: Request,
    response: Response,
    caller: Authenticated,
    idempotency_key: IdempotencyKey = None,
) -> JobStatus:
    """Read an uploaded file, or simulate. The job's summary shows what was understood."""
    for field in ("upload", "mask", "labels"):
        require_upload(caller, getattr(spec, field), field)
    params = {"spec": spec.model_dump(mode="json"), "version": versions.RECORDINGS}
    status = submit_import(caller, JobKind.RECORDING, spec, params, idempotency_key)
    return accepted(status, request, response)
