"""Jobs as the API shows them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from invarlab_core.db.schema import UNFINISHED, WITH_RESULTS, Job, JobState, Json, Step, StepState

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
    label: str
    state: StepState
    progress: float
    error: str | None = Field(description="Why the job went on without this step")
    delay: str | None = Field(description="Why it is to be tried again")
    started_at: datetime | None
    finished_at: datetime | None


class JobStatus(JobEntry):
    progress: float = Field(description="From 0 to 1")
    steps: list[StepStatus]
    spec: dict[str, Any]
    summary: dict[str, Any] | None = Field(description="What it found, once it has results")
    is_new: SkipJsonSchema[bool] = Field(False, exclude=True)
    """Whether the request that is being answered made it."""


def summary_of(job: Job, steps: Sequence[Step]) -> Json | None:
    return (steps[-1].result or {}).get("summary") if job.state in WITH_RESULTS else None


def job_status(job: Job, steps: Sequence[Step], given_up: Mapping[str, Json]) -> JobStatus:
    # Until the plan has laid out the other steps, the total is unknown.
    planned = not steps[-1].kind.startswith("plan_")
    total = sum(step.cost for step in steps)
    shown = [_step_status(step, given_up.get(step.key)) for step in steps]
    done = sum(step.cost * (1 if step.key in given_up else step.progress) for step in steps)
    return JobStatus(
        **dict(JobEntry.model_validate(job)),
        progress=done / total if planned else 0,
        steps=shown,
        spec=job.spec,
        summary=summary_of(job, steps),
    )


def _step_status(step: Step, error: Json | None) -> StepStatus:
    return StepStatus.model_validate(
        {
            "label": step.label,
            "state": StepState.FAILED if error else step.state,
            "progress": step.progress,
            "error": error and error["detail"],
            "delay": step.error["detail"] if step.error and step.state in UNFINISHED else None,
            "started_at": step.started_at,
            "finished_at": step.finished_at,
        }
    )
