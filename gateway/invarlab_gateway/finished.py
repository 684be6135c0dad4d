"""The steps of a job with results, for routes that look into them."""

from fastapi import HTTPException
from sqlalchemy import select

from invarlab_core.db.schema import WITH_RESULTS, JobKind, JobStep, Json, Step
from invarlab_gateway.context import Caller
from invarlab_gateway.jobs.service import find_job


def finished_steps(
    caller: Caller, kind: JobKind, job_id: str, step_kind: str
) -> list[tuple[Step, Json]]:
    """Those of one kind, in order, each with the labels that a sweep gives it."""
    with caller.database.read() as session:
        job = find_job(session, caller.project, kind, job_id)
        if job.state not in WITH_RESULTS:
            raise HTTPException(409, f"There are no results: its state is {job.state}.")
        ordered = select(Step, JobStep.labels).join(JobStep).order_by(JobStep.position)
        wanted = (JobStep.job_id == job.id, JobStep.error.is_(None), Step.kind == step_kind)
        return [(step, labels or {}) for step, labels in session.execute(ordered.where(*wanted))]
