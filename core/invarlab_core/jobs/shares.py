"""Which ready steps get the workers' free slots.

A step is queued only when a slot is free for it, so the choice is made at the last moment. Projects
share the slots equally, and so do a project's jobs. Long jobs leave some slots to small ones.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sqlalchemy import and_, bindparam, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from invarlab_core.db.schema import (
    UNDER_WAY,
    UNFINISHED,
    Job,
    JobState,
    JobStep,
    Step,
    StepInput,
    StepState,
    Worker,
)
from invarlab_core.jobs.graph import IS_WANTED
from invarlab_core.jobs.leases import hand_back
from invarlab_core.settings import Settings

SLOTS_PER_SPARE = 8

# Every other writer waits while these run, so they are built only once.
_input, _link, _sharer = aliased(Step), aliased(JobStep), aliased(JobStep)
# Nested, since as one join SQLite would go through all of a job's steps for each of them.
_IS_BLOCKED = exists().where(
    StepInput.step_id == Step.id,
    exists()
    .where(_input.id == StepInput.input_id, _input.state != StepState.SUCCEEDED)
    .correlate(StepInput),
    exists()
    .where(_link.step_id == StepInput.input_id, _link.job_id == JobStep.job_id)
    .where(_link.error.is_(None))
    .correlate(StepInput, JobStep),
)
_IS_READY = and_(
    IS_WANTED, Step.state == StepState.WAITING, Step.not_before <= bindparam("time"), ~_IS_BLOCKED
)
_FIRST_READY = select(Step.id).where(_IS_READY).order_by(JobStep.position).limit(1).correlate(Job)
# And as a join, PostgreSQL would go through all steps for each job.
_COST_LEFT = select(Step.cost).where(Step.id == JobStep.step_id, Step.state.in_(UNFINISHED))
_WORK_LEFT = (
    select(func.sum(_COST_LEFT.correlate(JobStep).scalar_subquery()))
    .where(JobStep.job_id == Job.id, JobStep.error.is_(None))
    .correlate(Job)
)
_IS_LONG = Job.overran | (func.coalesce(_WORK_LEFT.scalar_subquery(), 0) > bindparam("small"))
_RUNNING_JOBS = (
    select(Job.id, Job.project_id, Job.served_at, _IS_LONG, _FIRST_READY.scalar_subquery())
    .where(Job.state == JobState.RUNNING)
    .order_by(Job.created_at)
)
_SHARING_JOBS = select(Job.id, _FIRST_READY.scalar_subquery()).where(
    Job.id.in_(select(_sharer.job_id).filter_by(step_id=bindparam("step"), error=None)),
    Job.state == JobState.RUNNING,
)
_UNDER_WAY = select(JobStep.job_id, JobStep.step_id).where(
    JobStep.step_id.in_(select(Step.id).where(Step.state.in_(UNDER_WAY))), JobStep.error.is_(None)
)


@dataclass(eq=False)
class _Claimant:
    id: str
    project: str
    served_at: float
    is_long: bool
    ready: str | None
    """Its first step that could start."""
    under_way: set[str] = field(default_factory=set)


def release(session: Session, time: float, settings: Settings) -> list[str]:
    """Queue the steps that get a slot, and give their ids."""
    slots = dict(session.execute(select(Worker.id, Worker.slots)).all())
    capacity = sum(slots.values())
    if not capacity:
        return []
    long_share = max(capacity - math.ceil(capacity / SLOTS_PER_SPARE), 1)
    _note_overruns(session, time - settings.small_job_seconds)
    running = session.execute(_RUNNING_JOBS, {"time": time, "small": settings.small_job_seconds})
    by_id = {row.id: _Claimant(*row) for row in running}
    for job_id, step_id in session.execute(_UNDER_WAY):
        if job_id in by_id:
            by_id[job_id].under_way.add(step_id)
    busy = _busy_slots(session, [worker for worker, offered in slots.items() if not offered])

    jobs, released = list(by_id.values()), []
    while candidates := [j for j in jobs if j.ready and len(j.under_way) < settings.steps_per_job]:
        of_small = set().union(*(job.under_way for job in jobs if not job.is_long))
        of_long = [step for step in busy if step not in of_small]
        if len(of_long) >= long_share:
            candidates = [job for job in candidates if not job.is_long]
        if len(busy) >= capacity:
            # Only a job that looked small, and was not, has to give a slot back.
            candidates = [job for job in candidates if not job.under_way]
            if not (candidates and len(of_long) > long_share and len(busy) == capacity):
                break
            hand_back(session, Step.id == of_long[-1])
            busy.remove(of_long[-1])
        if not candidates:
            break
        job = _most_deserving(candidates, jobs)
        step, job.served_at = str(job.ready), time
        released.append(step)
        busy.append(step)
        session.execute(update(Job).filter_by(id=job.id).values(served_at=time))
        queued = {"state": StepState.QUEUED, "sent_at": time}
        session.execute(update(Step).filter_by(id=step).values(queued))
        for job_id, ready in session.execute(_SHARING_JOBS, {"time": time, "step": step}):
            by_id[job_id].ready = ready
            by_id[job_id].under_way.add(step)
    return released


def count_ready(session: Session, time: float, steps_per_job: int) -> int:
    """How many more steps would start now, if there were slots for them."""
    taken = Counter(job_id for job_id, _ in session.execute(_UNDER_WAY))
    steps = set()
    ready = select(Job.id, Step.id).where(_IS_READY)
    for job_id, step_id in session.execute(ready, {"time": time}):
        if taken[job_id] < steps_per_job:
            taken[job_id] += 1
            steps.add(step_id)
    return len(steps)


def _most_deserving(candidates: list[_Claimant], jobs: list[_Claimant]) -> _Claimant:
    """The fewest steps under way, then the longest wait: first by project, and then by job."""
    load, served_at = Counter[str](), defaultdict[str, float](float)
    for job in jobs:
        load[job.project] += len(job.under_way)
        served_at[job.project] = max(served_at[job.project], job.served_at)
    return min(
        candidates,
        key=lambda job: (
            load[job.project],
            served_at[job.project],
            len(job.under_way),
            job.served_at,
        ),
    )


def _note_overruns(session: Session, started_before: float) -> None:
    slow = select(JobStep.job_id).join(Step)
    slow = slow.where(Step.state == StepState.RUNNING, Step.started_at < started_before)
    running = update(Job).where(Job.state == JobState.RUNNING, ~Job.overran)
    session.execute(running.where(Job.id.in_(slow)).values(overran=True))


def _busy_slots(session: Session, draining: list[str]) -> list[str]:
    """The steps that fill them, ending with the one that has the least work to lose."""
    is_queued = Step.state == StepState.QUEUED
    counts = is_queued | func.coalesce(Step.worker_id, "").not_in(draining)
    steps = select(Step.id).where(Step.state.in_(UNDER_WAY), counts)
    return list(session.scalars(steps.order_by(is_queued, Step.started_at)))
