"""Creating jobs, giving them steps, and ending them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import exists, func, select, update
from sqlalchemy.orm import Session

from invarlab_core.db.database import now
from invarlab_core.db.schema import (
    DELETED,
    UNFINISHED,
    CacheHold,
    Job,
    JobState,
    JobStep,
    Json,
    Step,
    StepInput,
    StepState,
    new_id,
)
from invarlab_core.jobs.uses import record_uses


@dataclass(frozen=True)
class StepPlan:
    kind: str
    key: str
    label: str
    params: Json
    cost: float = 1.0
    """Rough seconds on two cores. It weights the progress bar, and tells small jobs from long."""
    inputs: Sequence[str] = ()
    """The keys of steps that must succeed first."""
    holds: Sequence[str] = ()
    """Cache prefixes to keep until this step has finished."""
    optional: bool = False
    """If it fails, the steps after it still run, and the job ends as partial."""
    labels: Json | None = None
    """Columns that this job adds to the step's rows."""
    folder: str | None = None
    """Where this job puts the step's artifacts."""


def add_steps(session: Session, job: Job, plans: Sequence[StepPlan]) -> None:
    """Append steps, inputs first. One that the project already has is shared, not repeated."""
    project = job.project_id
    first = session.execute(select(func.count()).where(JobStep.job_id == job.id)).scalar_one()
    keys = {key for plan in plans for key in (plan.key, *plan.inputs)}
    known = select(Step).where(Step.project_id == project, Step.key.in_(keys))
    steps = {step.key: step for step in session.scalars(known)}
    links: list[JobStep | StepInput] = []
    holds: list[CacheHold] = []
    named = {job.id: job.spec} if first == 0 else {}
    for position, plan in enumerate(plans, first):
        step = steps.get(plan.key)
        if step is None:
            step = steps[plan.key] = Step(
                id=new_id(),
                project_id=project,
                key=plan.key,
                kind=plan.kind,
                label=plan.label,
                params=plan.params,
                cost=plan.cost,
                state=StepState.WAITING,
            )
            session.add(step)
            named[step.id] = plan.params
            links += [
                StepInput(project_id=project, step_id=step.id, input_id=steps[key].id)
                for key in plan.inputs
            ]
        elif step.state in (StepState.FAILED, StepState.CANCELLED):
            step.state, step.failures, step.progress, step.error = StepState.WAITING, 0, 0, None
            step.waited = step.not_before = 0
        if step.state in UNFINISHED:
            holds += [CacheHold(project_id=project, step_id=step.id, prefix=p) for p in plan.holds]
        links.append(
            JobStep(
                project_id=project,
                job_id=job.id,
                step_id=step.id,
                position=position,
                optional=plan.optional,
                labels=plan.labels,
                folder=plan.folder,
            )
        )
    session.flush()
    session.add_all(links)
    for hold in holds:
        session.merge(hold)
    record_uses(session, project, named)


def end_job(session: Session, job: Job, state: JobState, error: Json | None = None) -> None:
    """End a running job, and cancel those of its steps that no other running job wants."""
    job.state, job.error, job.finished_at = state, error, now(session)
    wanted = exists().where(
        JobStep.step_id == Step.id,
        JobStep.job_id == Job.id,
        JobStep.error.is_(None),
        Job.state == JobState.RUNNING,
    )
    session.execute(
        update(Step).where(Step.state.in_(UNFINISHED), ~wanted).values(state=StepState.CANCELLED)
    )


def delete_job(session: Session, job: Job) -> None:
    """The collector later drops it, with all that nothing else uses."""
    if job.state == JobState.RUNNING:
        end_job(session, job, JobState.CANCELLED)
    job.state, job.deleted_at, job.idempotency_key = DELETED, now(session), None


def steps_of(session: Session, job_id: str) -> Sequence[Step]:
    ordered = select(Step).join(JobStep).where(JobStep.job_id == job_id).order_by(JobStep.position)
    return session.scalars(ordered).all()


def jobs_of(session: Session, step_id: str) -> Sequence[str]:
    """The ids of the running jobs that share the step."""
    sharing = select(Job.id).join(JobStep).where(JobStep.step_id == step_id)
    return session.scalars(sharing.where(Job.state == JobState.RUNNING)).all()


def steps_given_up(session: Session, job_id: str) -> dict[str, Json]:
    """By key, the error of each optional step that the job went on without."""
    failed = select(Step.key, JobStep.error).join(JobStep).where(JobStep.job_id == job_id)
    rows = session.execute(failed.where(JobStep.error.is_not(None)))
    return {key: error for key, error in rows if error}


def step_with_key(session: Session, project: str, key: str) -> Step:
    return session.scalars(select(Step).where(Step.project_id == project, Step.key == key)).one()
