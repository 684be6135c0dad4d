"""Which ready steps get the workers' free slots.

A step is queued only when a slot is free for it, so the choice is made at the last moment. Projects
share the slots equally, and so do a project's jobs. Long jobs leave some slots to small ones.
"""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, and_, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from invarlab_core.db.schema import (
    UNFINISHED,
    Job,
    JobState,
    JobStep,
    Step,
    StepInput,
    StepState,
    Worker,
)
from invarlab_core.jobs.leases import hand_back
from invarlab_core.settings import Settings

SLOTS_PER_SPARE = 8
UNDER_WAY = (StepState.QUEUED, StepState.RUNNING)
# A job's link to a step that it still wants.
_WANTED = and_(
    JobStep.job_id == Job.id,
    JobStep.step_id == Step.id,
    JobStep.error.is_(None),
    Job.state == JobState.RUNNING,
)


@dataclass(eq=False)
class _Claimant:
    id: str
    project: str
    served_at: float
    is_long: bool
    under_way: set[str] = field(default_factory=set)
    ready: deque[str] = field(default_factory=deque)


def release(session: Session, time: float, settings: Settings) -> list[str]:
    """The ids of the steps to queue."""
    slots = {worker.id: worker.slots for worker in session.scalars(select(Worker))}
    capacity = sum(slots.values())
    if not capacity:
        return []
    long_share = max(capacity - math.ceil(capacity / SLOTS_PER_SPARE), 1)
    _note_overruns(session, time - settings.small_job_seconds)
    jobs = _claimants(session, time, settings, capacity)
    draining = [worker for worker, offered in slots.items() if not offered]
    busy = _busy_slots(session, draining)

    released: list[str] = []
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
        step = job.ready.popleft()
        job.under_way.add(step)
        if step not in released:  # Another job may share it.
            released.append(step)
            busy.append(step)
            job.served_at = time
            session.execute(update(Job).where(Job.id == job.id).values(served_at=time))
    return released


def count_ready(session: Session, time: float, steps_per_job: int) -> int:
    """How many more steps would start now, if there were slots for them."""
    room = defaultdict[str, int](lambda: steps_per_job)
    for (job_id,) in session.execute(select(Job.id).where(_WANTED, Step.state.in_(UNDER_WAY))):
        room[job_id] -= 1
    steps = set()
    for job_id, step_id in session.execute(select(Job.id, Step.id).where(_is_ready(time))):
        if room[job_id] > 0:
            room[job_id] -= 1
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


def _claimants(session: Session, time: float, settings: Settings, most: int) -> list[_Claimant]:
    """The running jobs, oldest first, each with its first `most` ready steps."""
    running = (
        select(Job.id, Job.project_id, Job.served_at, Job.overran, func.sum(Step.cost))
        .where(_WANTED, Step.state.in_(UNFINISHED))
        .group_by(Job.id)
        .order_by(Job.created_at)
    )
    jobs = {
        id: _Claimant(id, project, served_at, overran or cost > settings.small_job_seconds)
        for id, project, served_at, overran, cost in session.execute(running)
    }
    under_way = select(Job.id, Step.id).where(_WANTED, Step.state.in_(UNDER_WAY))
    for job_id, step_id in session.execute(under_way):
        jobs[job_id].under_way.add(step_id)
    place = func.row_number().over(partition_by=Job.id, order_by=JobStep.position).label("place")
    ready = select(JobStep.job_id, JobStep.step_id, place).where(_is_ready(time)).subquery()
    first = select(ready.c.job_id, ready.c.step_id).where(ready.c.place <= most)
    for job_id, step_id in session.execute(first.order_by(ready.c.place)):
        jobs[job_id].ready.append(step_id)
    return list(jobs.values())


def _busy_slots(session: Session, draining: list[str]) -> list[str]:
    """The steps that fill them, ending with the one that has the least work to lose."""
    is_queued = Step.state == StepState.QUEUED
    counts = is_queued | func.coalesce(Step.worker_id, "").not_in(draining)
    steps = select(Step.id).where(Step.state.in_(UNDER_WAY), counts)
    return list(session.scalars(steps.order_by(is_queued, Step.started_at)))


def _is_ready(time: float) -> ColumnElement[bool]:
    source, link = aliased(Step), aliased(JobStep)
    # Nested, since as one join SQLite would go through all of a job's steps for each of them.
    unmet = exists().where(source.id == StepInput.input_id, source.state != StepState.SUCCEEDED)
    awaited = exists().where(
        link.step_id == StepInput.input_id, link.job_id == JobStep.job_id, link.error.is_(None)
    )
    blocked = exists().where(
        StepInput.step_id == Step.id,
        unmet.correlate(StepInput),
        awaited.correlate(StepInput, JobStep),
    )
    return and_(_WANTED, Step.state == StepState.WAITING, Step.not_before <= time, ~blocked)
