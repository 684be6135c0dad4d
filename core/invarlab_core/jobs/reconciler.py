"""Moves job state forward. Any process may call it at any time, and twice does no harm."""

import logging
from collections.abc import Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from invarlab_core import logs
from invarlab_core.db import chores
from invarlab_core.db.database import now
from invarlab_core.db.schema import Job, JobState, JobStep, Step, StepState, Worker
from invarlab_core.jobs.graph import IS_WANTED, end_job, jobs_of, steps_given_up
from invarlab_core.jobs.leases import fail
from invarlab_core.jobs.shares import release
from invarlab_core.settings import Settings

log = logging.getLogger(__name__)

# From the end, where a job that goes on has a step to do.
_LAST_TO_DO = (
    select(Step.id)
    .where(IS_WANTED, Step.state != StepState.SUCCEEDED)
    .order_by(JobStep.position.desc())
    .limit(1)
    .correlate(Job)
)
_DONE = select(Job).where(Job.state == JobState.RUNNING, _LAST_TO_DO.scalar_subquery().is_(None))


def reconcile(session: Session, settings: Settings) -> list[str]:
    """The ids of the steps to send once the transaction has committed."""
    time = now(session)
    _allow_for_a_pause(session, settings.lease_seconds)
    session.execute(delete(Worker).where(Worker.seen_at < time - settings.lease_seconds))
    _expire_leases(session, time, settings.max_attempts)
    _finish_jobs(session)
    unclaimed = update(Step).where(
        Step.state == StepState.QUEUED, Step.sent_at < time - settings.resend_seconds
    )
    again = session.scalars(unclaimed.values(sent_at=time).returning(Step.id)).all()
    return [*again, *release(session, time, settings)]


def is_due(session: Session, seconds: float) -> bool:
    """Whether nothing has reconciled for so long. With it, more workers cost no more rounds."""
    since = chores.seconds_since(session, "reconcile")
    return since is None or not 0 <= since < seconds


def offer_slots(session: Session, worker_id: str, slots: int) -> None:
    """A worker says this again within every lease, or is taken to be gone."""
    session.merge(Worker(id=worker_id, slots=slots, seen_at=now(session)))


def offered_slots(session: Session, settings: Settings) -> Sequence[int]:
    """Of each worker that takes steps."""
    is_alive = Worker.seen_at >= now(session) - settings.lease_seconds
    return session.scalars(select(Worker.slots).where(is_alive, Worker.slots > 0)).all()


def _allow_for_a_pause(session: Session, lease_seconds: float) -> None:
    """While nothing could reconcile, as when the database was away, nothing could renew a lease."""
    pause = chores.seconds_since(session, "reconcile") or 0
    if pause > lease_seconds / 2:
        running = update(Step).where(Step.state == StepState.RUNNING)
        session.execute(running.values(lease_until=Step.lease_until + pause))
    chores.note(session, "reconcile")


def _expire_leases(session: Session, time: float, max_attempts: int) -> None:
    expired = select(Step).where(Step.state == StepState.RUNNING, Step.lease_until < time)
    for step in session.scalars(expired).all():
        with logs.about(step.project_id, jobs_of(session, step.id), step.id):
            log.warning("The lease on %r ran out", step.label)
        cause = "The worker stopped answering; it may have run out of memory."
        fail(session, step, {"detail": cause}, max_attempts)


def _finish_jobs(session: Session) -> None:
    for job in session.scalars(_DONE).all():
        partial = steps_given_up(session, job.id)
        end_job(session, job, JobState.PARTIAL if partial else JobState.SUCCEEDED)
