"""Creating jobs, giving them steps, and ending them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import and_, exists, func, insert, select, update
from sqlalchemy.orm import Session

from invarlab_core.db.database import among, now
from invarlab_core.db.schema import (
    DELETED,
    UNFINISHED,
    CacheHold,
    Job,
    JobState,
    JobStep,
    Json,
    OfProject,
    Step,
    StepInput,
    StepState,
    Use,
    new_id,
)
from invarlab_core.jobs.uses import uses_in

# Joins a running job to the steps that it has not given up.
IS_WANTED = and_(
    JobStep.job_id == Job.id,
    JobStep.step_id == Step.id,
    JobStep.error.is_(None),
    Job.state == JobState.RUNNING,
)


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
    first = session.execute(select(func.count()).where(JobStep.job_id == job.id)).scalar_one()
    ours = select(Step.key, Step.id, Step.state).where(Step.project_id == job.project_id)
    keys = {key for plan in plans for key in (plan.key, *plan.inputs)}
    known = session.execute(ours.where(among(Step.key, keys))).all()
    ids = {plan.key: new_id() for plan in plans} | {step.key: step.id for step in known}
    states = {step.key: step.state for step in known}
    new = [plan for plan in plans if plan.key not in states]
    unfinished = [plan for plan in plans if states.get(plan.key) != StepState.SUCCEEDED]
    shared = [ids[plan.key] for plan in unfinished if plan.key in states]

    stopped = [step.id for step in known if step.state in (StepState.FAILED, StepState.CANCELLED)]
    afresh = dict.fromkeys(["failures", "progress", "waited", "not_before"], 0)
    again = update(Step).where(among(Step.id, set(stopped).intersection(shared)))
    session.execute(again.values(state=StepState.WAITING, error=None, **afresh))
    held = select(CacheHold.step_id, CacheHold.prefix).where(among(CacheHold.step_id, shared))
    holds = {(ids[plan.key], prefix) for plan in unfinished for prefix in plan.holds}
    holds -= {(step_id, prefix) for step_id, prefix in session.execute(held)}

    def add(table: type[OfProject], rows: list[Json]) -> None:
        if rows:
            of_project = insert(table).values(project_id=job.project_id)
            session.connection().execute(of_project, rows)

    def fields(plan: StepPlan, *names: str) -> Json:
        return {name: getattr(plan, name) for name in names}

    add(
        Step,
        [
            {"id": ids[plan.key], "state": StepState.WAITING}
            | fields(plan, "key", "kind", "label", "params", "cost")
            for plan in new
        ],
    )
    add(StepInput, [{"step_id": ids[p.key], "input_id": ids[key]} for p in new for key in p.inputs])
    add(CacheHold, [{"step_id": step_id, "prefix": prefix} for step_id, prefix in holds])
    add(
        JobStep,
        [
            {"job_id": job.id, "step_id": ids[plan.key], "position": position}
            | fields(plan, "optional", "labels", "folder")
            for position, plan in enumerate(plans, first)
        ],
    )
    documents = {ids[plan.key]: plan.params for plan in new} | ({} if first else {job.id: job.spec})
    add(Use, uses_in(session, job.project_id, documents))


def end_job(session: Session, job: Job, state: JobState, error: Json | None = None) -> None:
    """End a running job, and cancel those of its steps that no other running job wants."""
    job.state, job.error, job.finished_at = state, error, now(session)
    own = Step.id.in_(select(JobStep.step_id).where(JobStep.job_id == job.id))
    unwanted = update(Step).where(own, Step.state.in_(UNFINISHED), ~exists().where(IS_WANTED))
    session.execute(unwanted.values(state=StepState.CANCELLED))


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
