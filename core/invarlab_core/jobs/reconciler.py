"""Moves job state forward. Any process may call it at any time, and twice does no harm."""

from collections import Counter, defaultdict, deque

from sqlalchemy import exists, select
from sqlalchemy.orm import Session, aliased, load_only

from invarlab_core.db.database import now
from invarlab_core.db.schema import Job, JobState, JobStep, Step, StepInput, StepState
from invarlab_core.jobs.graph import end_job, steps_given_up
from invarlab_core.jobs.leases import fail
from invarlab_core.settings import Settings

# A short queue leaves the choice of the next step to the last moment. Each claim refills it.
QUEUE_DEPTH = 2


def reconcile(session: Session, settings: Settings) -> list[str]:
    """The ids of the steps to send once the transaction has committed."""
    time = now(session)
    _expire_leases(session, time, settings.max_attempts)
    _finish_jobs(session)
    queued = session.scalars(select(Step).where(Step.state == StepState.QUEUED)).all()
    unclaimed = [step for step in queued if (step.sent_at or 0) + settings.resend_seconds < time]
    released = _release(session, time, QUEUE_DEPTH - len(queued), settings.steps_per_job)
    for step in unclaimed + released:
        step.sent_at = time
    return [step.id for step in unclaimed + released]


def _expire_leases(session: Session, time: float, max_attempts: int) -> None:
    expired = select(Step).where(Step.state == StepState.RUNNING, Step.lease_until < time)
    for step in session.scalars(expired).all():
        cause = "The worker stopped answering; it may have run out of memory."
        fail(session, step, {"detail": cause}, max_attempts)


def _finish_jobs(session: Session) -> None:
    unfinished = exists().where(
        JobStep.job_id == Job.id,
        JobStep.step_id == Step.id,
        JobStep.error.is_(None),
        Step.state != StepState.SUCCEEDED,
    )
    for job in session.scalars(select(Job).where(Job.state == JobState.RUNNING, ~unfinished)).all():
        partial = steps_given_up(session, job.id)
        end_job(session, job, JobState.PARTIAL if partial else JobState.SUCCEEDED)


def _release(session: Session, time: float, room: int, steps_per_job: int) -> list[Step]:
    """Queue ready steps: first for the job with the fewest under way, then in turns."""
    if room <= 0:
        return []
    source, link = aliased(Step), aliased(JobStep)
    blocked = exists().where(
        StepInput.step_id == Step.id,
        StepInput.input_id == source.id,
        source.state != StepState.SUCCEEDED,
        link.step_id == source.id,
        link.job_id == Job.id,
        link.error.is_(None),
    )
    open_steps = (
        select(Job, Step)
        .join(JobStep, JobStep.job_id == Job.id)
        .join(Step, Step.id == JobStep.step_id)
        .where(Job.state == JobState.RUNNING, Step.state != StepState.SUCCEEDED, ~blocked)
        .where(JobStep.error.is_(None))
        .order_by(Job.created_at, JobStep.position)
        .options(load_only(Job.served_at), load_only(Step.state))
    )
    under_way = Counter[Job]()
    ready = defaultdict[Job, deque[Step]](deque)
    for job, step in session.execute(open_steps):
        if step.state == StepState.WAITING:
            ready[job].append(step)
        else:
            under_way[job] += 1

    released: list[Step] = []
    while len(released) < room:
        candidates = [job for job in ready if ready[job] and under_way[job] < steps_per_job]
        if not candidates:
            break
        job = min(candidates, key=lambda job: (under_way[job], job.served_at))
        step = ready[job].popleft()
        under_way[job] += 1
        if step.state == StepState.WAITING:  # Not just released for another job that shares it.
            step.state, job.served_at = StepState.QUEUED, time
            released.append(step)
    return released
