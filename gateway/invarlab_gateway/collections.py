"""Collections, and how stimulus sets and studies refer to one."""

from dataclasses import dataclass

from fastapi import HTTPException, Request, Response

from invarlab_core import versions
from invarlab_core.db.schema import JobKind, JobState
from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_core.jobs.graph import StepPlan, steps_of
from invarlab_core.specs.base import Spec
from invarlab_core.specs.collection import CollectionSpec, CollectionSummary
from invarlab_gateway.context import Authenticated, Caller
from invarlab_gateway.jobs.routes import IdempotencyKey, accepted, job_router
from invarlab_gateway.jobs.service import find_job, submit
from invarlab_gateway.jobs.views import JobStatus, summary_of
from invarlab_gateway.uploads import require_upload

BUILTIN_FURNITURE = "builtin:furniture"

router = job_router(JobKind.COLLECTION, "collections")


@router.post("", status_code=202)
def create_collection(
    spec: CollectionSpec,
    request: Request,
    response: Response,
    caller: Authenticated,
    idempotency_key: IdempotencyKey = None,
) -> JobStatus:
    """Import an uploaded zip of meshes, or a built-in collection."""
    require_upload(caller, spec.upload, "upload")
    return accepted(_submit_import(caller, spec, idempotency_key), request, response)


@dataclass(frozen=True)
class Collection:
    import_step: StepPlan
    summary: CollectionSummary | None
    """None during the import; the plan step then makes the checks that need it."""

    def then_plan(self, kind: str, spec: Spec, job_id: str) -> list[StepPlan]:
        source = self.import_step.key
        params = {"job": job_id, "import_step": source, "spec": spec.model_dump(mode="json")}
        plan = StepPlan(kind, content_key(kind, job_id), "plan", params, 0.1, inputs=[source])
        return [self.import_step, plan]


def find_collection(caller: Caller, reference: str) -> Collection:
    if reference == BUILTIN_FURNITURE:
        reference = _submit_import(caller, CollectionSpec(builtin="furniture"), None).id
    with caller.database.read() as session:
        try:
            job = find_job(session, caller.project, JobKind.COLLECTION, reference)
        except HTTPException as missing:
            hint = f"Give a collection's id, or {BUILTIN_FURNITURE}."
            raise InputError(f"{missing.detail} {hint}", "collection") from missing
        if job.state in (JobState.FAILED, JobState.CANCELLED):
            cause = job.error["detail"] if job.error else "It was cancelled."
            raise InputError(f"The collection was not imported. {cause}", "collection")
        (step,) = steps_of(session, job.id)
        summary = summary_of(job, [step])
        return Collection(
            StepPlan(step.kind, step.key, step.label, step.params),
            CollectionSummary.model_validate(summary) if summary else None,
        )


def _submit_import(caller: Caller, spec: CollectionSpec, idempotency_key: str | None) -> JobStatus:
    source = spec.model_dump(mode="json", exclude={"name"})
    params = {"spec": source, "version": versions.COLLECTIONS}
    step = StepPlan("import_collection", content_key("import", params), "import", params)
    return submit(caller, JobKind.COLLECTION, spec, idempotency_key, lambda _: [step])
