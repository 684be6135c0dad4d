"""Collections, recordings and models: jobs of one step, on which later jobs build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException

from invarlab_core.db.schema import JobKind, JobState, Json
from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_core.jobs.graph import StepPlan, steps_of
from invarlab_gateway.context import Caller
from invarlab_gateway.jobs.service import FirstSteps, find_job
from invarlab_gateway.jobs.views import summary_of


@dataclass(frozen=True)
class Imported:
    spec: Json
    step: StepPlan
    summary: Json | None
    """None while it runs; a plan step then makes the checks that need it."""


def import_steps(kind: JobKind, params: Json) -> FirstSteps:
    step = StepPlan(f"import_{kind}", content_key("import", params), f"import {kind}", params)
    return lambda _: [step]


def find_import(caller: Caller, kind: JobKind, job_id: str, field: str, hint: str) -> Imported:
    with caller.database.read() as session:
        try:
            job = find_job(session, caller.project, kind, job_id)
        except HTTPException as missing:
            raise InputError(f"{missing.detail} {hint}", field) from missing
        if job.state in (JobState.FAILED, JobState.CANCELLED):
            cause = job.error["detail"] if job.error else "It was cancelled."
            raise InputError(f"The {kind.replace('_', ' ')} was not imported. {cause}", field)
        step, *_ = steps_of(session, job.id)
        first = StepPlan(step.kind, step.key, step.label, step.params)
        return Imported(job.spec, first, summary_of(session, job))


def then_plan(
    kind: str, params: Mapping[str, Any], imports: Sequence[Imported], job_id: str
) -> list[StepPlan]:
    """A job's first steps: the imports that it waits for, and the step that lays out the rest."""
    steps = {each.step.key: each.step for each in imports}
    key, params = content_key(kind, job_id), {**params, "job": job_id}
    return [*steps.values(), StepPlan(kind, key, "plan", params, 0.1, inputs=list(steps))]
