"""A worker's side of a step: claim it, keep its lease, and end it only if it is still its own."""

from dataclasses import dataclass

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from invarlab_core.db.database import now
from invarlab_core.db.schema import Job, JobState, JobStep, Json, Step, StepState
from invarlab_core.jobs.graph import end_job


@dataclass(frozen=True)
class Lease:
    step_id: str
    attempt: int


class LeaseLostError(Exception):
    """The step was cancelled, or given to another worker."""


def claim(session: Session, step_id: str, lease_seconds: float) -> Step | None:
    """The step, or None if the message was a duplicate or is out of date."""
    time = now(session)
    return session.scalar(
        update(Step)
        .where(Step.id == step_id, Step.state == StepState.QUEUED)
        .values(
            state=StepState.RUNNING,
            attempt=Step.attempt + 1,
            started_at=time,
            lease_until=time + lease_seconds,
        )
        .returning(Step)
    )


def held_step(session: Session, lease: Lease) -> Step:
    step = session.get_one(Step, lease.step_id)
    if (step.state, step.attempt) != (StepState.RUNNING, lease.attempt):
        raise LeaseLostError
    return step


def renew(session: Session, lease: Lease, lease_seconds: float, progress: float) -> None:
    step = held_step(session, lease)
    step.lease_until, step.progress = now(session) + lease_seconds, progress


def succeed(session: Session, step: Step, result: Json) -> None:
    step.state, step.progress, step.result, step.error = StepState.SUCCEEDED, 1, result, None
    step.finished_at = now(session)


def fail(session: Session, step: Step, error: Json, max_attempts: int) -> None:
    """Count a failure. The step waits for another attempt, or fails the jobs that need it."""
    step.failures, step.progress, step.error = step.failures + 1, 0, error
    if step.failures < max_attempts:
        step.state = StepState.WAITING
        return
    step.state, step.finished_at = StepState.FAILED, now(session)
    jobs = select(Job, JobStep).join(JobStep).where(JobStep.step_id == step.id)
    for job, link in session.execute(jobs.where(Job.state == JobState.RUNNING)).all():
        if link.optional:
            link.error = link.error or error
        else:
            end_job(session, job, JobState.FAILED, {**error, "step": step.label})


def release_all(session: Session) -> None:
    """After a restart of every worker and the broker: nothing is running or queued any more."""
    lost = Step.state.in_([StepState.QUEUED, StepState.RUNNING])
    session.execute(update(Step).where(lost).values(state=StepState.WAITING, progress=0))
    # The way in which they stopped says nothing about their steps.
    session.execute(update(Step).where(Step.state == StepState.WAITING).values(failures=0))
