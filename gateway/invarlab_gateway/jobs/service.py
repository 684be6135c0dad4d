"""Finding, listing, starting, cancelling and deleting a project's jobs."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from fastapi import HTTPException
from sqlalchemy import Select, select, tuple_
from sqlalchemy.orm import Session, defer

from invarlab_core import versions
from invarlab_core.db.database import now
from invarlab_core.db.schema import Job, JobKind, JobState, new_id
from invarlab_core.errors import InputError, UnavailableError
from invarlab_core.hashing import content_key
from invarlab_core.jobs.graph import StepPlan, add_steps, delete_job, end_job
from invarlab_core.jobs.queue import dispatch
from invarlab_core.specs.base import Spec
from invarlab_gateway.context import Caller
from invarlab_gateway.jobs.views import JobStatus, job_status
from invarlab_gateway.quotas import require_job_room
from invarlab_gateway.uploads import confirm_uploads

FirstSteps = Callable[[str], Sequence[StepPlan]]
"""From the id of a new job."""


def job_or_none(session: Session, project: str, kind: JobKind, job_id: str) -> Job | None:
    """It may have been deleted."""
    ours = select(Job).filter_by(id=job_id, project_id=project, kind=kind)
    return session.scalar(ours) if job_id.isalnum() else None


def find_job(
    session: Session, project: str, kind: JobKind, job_id: str, even_deleted: bool = False
) -> Job:
    job = job_or_none(session, project, kind, job_id)
    if job is None or (job.deleted_at and not even_deleted):
        raise HTTPException(404, f"There is no {kind.replace('_', ' ')} {job_id!r}.")
    return job


def status_of(caller: Caller, kind: JobKind, job_id: str) -> JobStatus:
    with caller.database.read() as session:
        return job_status(session, find_job(session, caller.project, kind, job_id), caller.settings)


def newest_jobs(
    session: Session, project: str, kind: JobKind, after: str | None, limit: int
) -> Sequence[Job]:
    jobs = _jobs_of(project).where(Job.kind == kind).options(defer(Job.spec))
    if after:
        last = find_job(session, project, kind, after, even_deleted=True)
        jobs = jobs.where(tuple_(Job.created_at, Job.id) < (last.created_at, last.id))
    return session.scalars(jobs.order_by(Job.created_at.desc(), Job.id.desc()).limit(limit)).all()


def submit(
    caller: Caller,
    kind: JobKind,
    spec: Spec,
    first_steps: FirstSteps,
    idempotency_key: str | None = None,
) -> tuple[str, bool]:
    """Store a job and set it going. It gives the job's id, and whether the job is new."""
    document = spec.model_dump(mode="json")
    request_hash = content_key(kind, document, versions.OF_INPUTS)
    with caller.database.write() as session:
        ours = _jobs_of(caller.project)
        job = None
        if idempotency_key:
            job = session.scalar(ours.where(Job.idempotency_key == idempotency_key))
            if job and job.request_hash != request_hash:
                raise InputError("This key was used for another request.", "Idempotency-Key")
        elif kind not in (JobKind.STUDY, JobKind.DRY_RUN):
            # Each study is its submitter's to cancel, but the same inputs need no second entry.
            alive = Job.state.in_([JobState.RUNNING, JobState.SUCCEEDED])
            job = session.scalar(ours.where(Job.request_hash == request_hash, alive))
        is_new = job is None
        if job is None:
            require_job_room(session, caller)
            confirm_uploads(session, caller)
            job = Job(
                id=new_id(),
                project_id=caller.project,
                kind=kind,
                name=document["name"],
                spec=document,
                request_hash=request_hash,
                idempotency_key=idempotency_key,
                state=JobState.RUNNING,
                created_at=now(session),
            )
            session.add(job)
            add_steps(session, job, first_steps(job.id))
    # It is accepted, whatever happens now: the workers dispatch too.
    with suppress(UnavailableError):
        dispatch(caller.database, caller.queue, caller.settings)
    return job.id, is_new


def cancel(caller: Caller, kind: JobKind, job_id: str) -> JobStatus:
    with caller.database.write() as session:
        job = find_job(session, caller.project, kind, job_id)
        if job.state == JobState.RUNNING:
            end_job(session, job, JobState.CANCELLED)
    return status_of(caller, kind, job_id)


def delete(caller: Caller, kind: JobKind, job_id: str) -> None:
    with caller.database.write() as session:
        delete_job(session, find_job(session, caller.project, kind, job_id))


def _jobs_of(project: str) -> Select[Job]:
    return select(Job).where(Job.project_id == project, Job.deleted_at.is_(None))
