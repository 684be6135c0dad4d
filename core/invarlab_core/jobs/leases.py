"""A worker's side of a step: claim it, keep its lease, and end it only if it is still its own."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, and_, delete, select, true, update
from sqlalchemy.orm import Session

from invarlab_core import garbage
from invarlab_core.db.database import now
from invarlab_core.db.schema import (
    UNDER_WAY,
    Garbage,
    Job,
    JobState,
    JobStep,
    Json,
    Step,
    StepState,
    Worker,
)
from invarlab_core.jobs.graph import end_job

LONGEST_DELAY_SECONDS = 120


@dataclass(frozen=True)
class Lease:
    step_id: str
    attempt: int

    @property
    def prefix(self) -> str:
        """An attempt that has lost its lease may still be writing, so each has its own place."""
        return f"results/{self.step_id}/{self.attempt}"


class LeaseLostError(Exception):
    """The step was cancelled, or given to another worker."""


def claim(
    session: Session, step_id: str, lease_seconds: float, worker_id: str | None = None
) -> Step | None:
    """The step, or None if the message was a duplicate or is out of date."""
    time = now(session)
    step = session.scalar(
        update(Step)
        .where(Step.id == step_id, Step.state == StepState.QUEUED)
        .values(
            state=StepState.RUNNING,
            attempt=Step.attempt + 1,
            worker_id=worker_id,
            error=None,
            started_at=time,
            lease_until=time + lease_seconds,
        )
        .returning(Step)
    )
    if step:
        # However the attempt ends, its files are collected unless it succeeds.
        garbage.discard(session, step.project_id, Lease(step.id, step.attempt).prefix)
    return step


def held_step(session: Session, lease: Lease) -> Step:
    step = session.scalar(select(Step).where(_is_held(lease)))
    if step is None:
        raise LeaseLostError
    return step


def renew(session: Session, lease: Lease, lease_seconds: float, progress: float) -> None:
    values = {"lease_until": now(session) + lease_seconds, "progress": progress}
    if not session.scalar(update(Step).where(_is_held(lease)).values(values).returning(Step.id)):
        raise LeaseLostError


def succeed(session: Session, step: Step, result: Json) -> None:
    step.state, step.progress, step.result, step.error = StepState.SUCCEEDED, 1, result, None
    step.finished_at = now(session)
    garbage.rescue(session, step.project_id, Lease(step.id, step.attempt).prefix)


def abandon(session: Session, project: str, lease: Lease) -> None:
    """Have what a lost attempt wrote collected, unless it was lost by succeeding unheard."""
    step = session.get(Step, lease.step_id)
    if not step or (step.state, step.attempt) != (StepState.SUCCEEDED, lease.attempt):
        garbage.discard(session, project, lease.prefix)


def postpone(session: Session, step: Step, cause: str, lost: float, outage_seconds: float) -> None:
    """Wait, longer each time, for a part that is away. The attempt took `lost` seconds."""
    step.waited += lost
    if step.waited >= outage_seconds:
        advice = f"Gave up after {outage_seconds:g} s of waiting (INVARLAB_OUTAGE_SECONDS)."
        fail(session, step, {"detail": f"{cause} {advice}"}, max_attempts=1)
        return
    delay = min(max(step.waited / 4, 1), LONGEST_DELAY_SECONDS)
    step.state, step.progress, step.error = StepState.WAITING, 0, {"detail": cause}
    step.waited, step.not_before = step.waited + delay, now(session) + delay


def fail(session: Session, step: Step, error: Json, max_attempts: int, delay: float = 0) -> None:
    """Count a failure. The step waits for another attempt, or fails the jobs that need it."""
    step.failures, step.progress, step.error = step.failures + 1, 0, error
    if step.failures < max_attempts:
        step.state, step.not_before = StepState.WAITING, delay and now(session) + delay
        return
    step.state, step.finished_at = StepState.FAILED, now(session)
    jobs = select(Job, JobStep).join(JobStep).where(JobStep.step_id == step.id)
    for job, link in session.execute(jobs.where(Job.state == JobState.RUNNING)).all():
        if link.optional:
            link.error = link.error or error
        else:
            end_job(session, job, JobState.FAILED, {**error, "step": step.label})


def hand_back(session: Session, which: ColumnElement[bool]) -> None:
    """Take steps from their workers, through no fault of the steps."""
    waiting = {"state": StepState.WAITING, "progress": 0}
    session.execute(update(Step).where(Step.state.in_(UNDER_WAY), which).values(waiting))


def release_all(session: Session) -> None:
    """After a restart of every worker and the broker: nothing is running or queued any more."""
    hand_back(session, true())
    session.execute(delete(Worker))
    session.execute(update(Garbage).values(claimed_until=0))
    # The way in which they stopped says nothing about their steps.
    afresh = {"failures": 0, "waited": 0, "not_before": 0}
    session.execute(update(Step).where(Step.state == StepState.WAITING).values(afresh))


def _is_held(lease: Lease) -> ColumnElement[bool]:
    return and_(
        Step.id == lease.step_id, Step.state == StepState.RUNNING, Step.attempt == lease.attempt
    )
