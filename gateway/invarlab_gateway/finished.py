"""The steps of a job with results, for routes that look into them."""

from sqlalchemy import select

from invarlab_core.db.schema import JobKind, JobStep, Json, Step
from invarlab_gateway.context import Caller
from invarlab_gateway.jobs.results import job_with_results


def finished_steps(
    caller: Caller, kind: JobKind, job_id: str, step_kind: str
) -> list[tuple[Step, Json]]:
    """Those of one kind, in order, each with the labels that a sweep gives it."""
    with caller.database.read() as session:
        job = job_with_results(session, caller.project, kind, job_id)
        ordered = select(Step, JobStep.labels).join(JobStep).order_by(JobStep.position)
        wanted = (JobStep.job_id == job.id, JobStep.error.is_(None), Step.kind == step_kind)
        return [(step, labels or {}) for step, labels in session.execute(ordered.where(*wanted))]
