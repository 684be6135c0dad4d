"""Jobs as the API shows them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from invarlab_core.db.schema import Job, JobState, Json, Step, StepState

Item = TypeVar("Item")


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
    model_config = ConfigDict(from_attributes=True)

    label: str
    state: StepState
    progress: float
    started_at: datetime | None
    finished_at: datetime | None


class JobStatus(JobEntry):
    progress: float = Field(description="From 0 to 1")
    steps: list[StepStatus]
    spec: dict[str, Any]
    summary: dict[str, Any] | None = Field(description="What it found, once it has succeeded")


def summary_of(job: Job, steps: Sequence[Step]) -> Json | None:
    return (steps[-1].result or {}).get("summary") if job.state == JobState.SUCCEEDED else None


def job_status(job: Job, steps: Sequence[Step]) -> JobStatus:
    # Until the plan has laid out the other steps, the total is unknown.
    planned = not steps[-1].kind.startswith("plan_")
    total = sum(step.cost for step in steps)
    return JobStatus(
        **dict(JobEntry.model_validate(job)),
        progress=sum(step.cost * step.progress for step in steps) / total if planned else 0,
        steps=[StepStatus.model_validate(step) for step in steps],
        spec=job.spec,
        summary=summary_of(job, steps),
    )
