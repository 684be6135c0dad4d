"""Jobs as the API shows them."""

from datetime import datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import RowMapping, bindparam, select
from sqlalchemy.orm import Session

from invarlab_core.db.database import now
from invarlab_core.db.schema import (
    UNFINISHED,
    WITH_RESULTS,
    Job,
    JobState,
    JobStep,
    Json,
    Step,
    StepState,
)
from invarlab_core.jobs.reconciler import offered_slots
from invarlab_core.settings import Settings

Item = TypeVar("Item")

NO_WORKER = "No worker is running, so it waits for one."
# A stack that has just started may answer before its worker does.
WORKER_START_SECONDS = 5

# Not the steps' parameters and results, which can be large.
_STEPS = (
    select(Step.kind, Step.label, Step.cost, Step.state, Step.progress, Step.error)
    .add_columns(Step.started_at, Step.finished_at, Step.lease_until)
    .add_columns(JobStep.error.label("given_up"))
    .join(JobStep)
    .where(JobStep.job_id == bindparam("job"))
    .order_by(JobStep.position)
)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The path of the next page")


class Failure(BaseModel):
    detail: str
    field: str | None = None
    step: str


class JobEntry(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str | None
    state: JobState
    error: Failure | None
    created_at: datetime
    finished_at: datetime | None


class StepStatus(BaseModel):
    label: str
    state: StepState
    progress: float
    error: str | None = Field(description="Why the job went on without this step")
    delay: str | None = Field(description="Why it is to be tried again")
    started_at: datetime | None
    finished_at: datetime | None


class JobStatus(JobEntry):
    progress: float = Field(description="From 0 to 1")
    delay: str | None = Field(description="Why none of its steps can start")
    steps: list[StepStatus]
    spec: dict[str, Any]
    summary: dict[str, Any] | None = Field(description="What it found, once it has results")


def summary_of(session: Session, job: Job) -> Json | None:
    if job.state not in WITH_RESULTS:
        return None
    results = select(Step.result).join(JobStep).filter_by(job_id=job.id)
    last = session.scalar(results.order_by(JobStep.position.desc()).limit(1))
    return (last or {}).get("summary")


def job_status(session: Session, job: Job, settings: Settings) -> JobStatus:
    steps = session.execute(_STEPS, {"job": job.id}).mappings().all()
    # Until the plan has laid out the other steps, the total is unknown.
    planned = not steps[-1]["kind"].startswith("plan_")
    total = sum(step["cost"] for step in steps)
    done = sum(step["cost"] * (1 if step["given_up"] else step["progress"]) for step in steps)
    is_unattended = (
        job.state == JobState.RUNNING
        and (time := now(session)) > job.created_at + WORKER_START_SECONDS
        # One that is draining offers no slots, and still works.
        and not any(
            step["state"] == StepState.RUNNING and step["lease_until"] > time for step in steps
        )
        and not offered_slots(session, settings)
    )
    return JobStatus(
        **dict(JobEntry.model_validate(job)),
        progress=done / total if planned else 0,
        delay=NO_WORKER if is_unattended else None,
        steps=list(map(_step_status, steps)),
        spec=job.spec,
        summary=summary_of(session, job),
    )


def _step_status(step: RowMapping) -> StepStatus:
    state, cause, given_up = step["state"], step["error"], step["given_up"]
    return StepStatus(
        label=step["label"],
        state=StepState.FAILED if given_up else state,
        progress=step["progress"],
        error=given_up and given_up["detail"],
        delay=cause["detail"] if cause and state in UNFINISHED else None,
        started_at=step["started_at"],
        finished_at=step["finished_at"],
    )
