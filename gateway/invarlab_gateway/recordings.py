"""Recordings: brain responses or RDMs."""

from invarlab_core import versions
from invarlab_core.db.schema import JobKind
from invarlab_core.specs.recording import RecordingSpec
from invarlab_gateway.imports import import_steps
from invarlab_gateway.jobs.routes import Submission, job_router
from invarlab_gateway.jobs.views import JobStatus
from invarlab_gateway.uploads import require_upload

router = job_router(JobKind.RECORDING, "recordings")


@router.post("", status_code=202)
def create_recording(spec: RecordingSpec, submission: Submission) -> JobStatus:
    """Read an uploaded file, or simulate. The job's summary shows what was understood."""
    for field in ("upload", "mask", "labels"):
        require_upload(submission.caller, getattr(spec, field), field)
    params = {"spec": spec.model_dump(mode="json"), "version": versions.RECORDINGS}
    return submission.accept(JobKind.RECORDING, spec, import_steps(JobKind.RECORDING, params))
