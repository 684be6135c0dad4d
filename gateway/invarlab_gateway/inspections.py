"""Inspections: one unit of a finished study, with its responses by level and its best images."""

import json
from typing import Annotated, Literal

from fastapi import HTTPException
from pydantic import Field

from invarlab_core import versions
from invarlab_core.db.schema import JobKind, Json, Step
from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_core.jobs.graph import StepPlan
from invarlab_core.specs.base import Name, Seed, Spec
from invarlab_core.specs.sweeps import Label, labels_text
from invarlab_gateway.context import Caller
from invarlab_gateway.finished import finished_steps
from invarlab_gateway.jobs.routes import Submission, job_router
from invarlab_gateway.jobs.views import JobStatus

router = job_router(JobKind.INSPECTION, "inspections")


class InspectionSpec(Spec):
    """A row of `selective_units` names a unit. What the study has only one of may be left out."""

    name: Name | None = None
    study: Name = Field(description="The id of a finished unit study")
    model: Name | None = None
    seed: Seed | None = None
    stimulus_seed: Seed | None = None
    labels: dict[Name, Label] = Field({}, description="In a sweep, the columns that it adds")
    layer: Name
    unit: Annotated[int, Field(ge=0, lt=1 << 40, strict=True)]
    set: Literal["tuning", "held_out", "classification", "decoding", "selectivity"] | None = Field(
        None, description="The images; by default the first of these that the study has"
    )


@router.post("", status_code=202)
def create_inspection(spec: InspectionSpec, submission: Submission) -> JobStatus:
    """Measure one unit. The summary has its mean response by class and level, and best images."""
    network = _network_step(submission.caller, spec)
    asked = {"step": network.key, **spec.model_dump(include={"layer", "unit", "set"})}
    key = content_key("inspection", versions.ANALYSIS, asked)
    # As an input, the network's step and what it read outlast the deletion of their study.
    params = asked | {"task": network.params}
    step = StepPlan("inspection", key, f"unit {spec.unit}", params, 2, inputs=[network.key])
    return submission.accept(JobKind.INSPECTION, spec, lambda _: [step])


def _network_step(caller: Caller, spec: InspectionSpec) -> Step:
    try:
        found = finished_steps(caller, JobKind.STUDY, spec.study, "network")
    except HTTPException as refusal:
        raise InputError(refusal.detail, "study") from refusal
    if not found:
        raise InputError("Only a unit study of models has units to inspect.", "study")
    networks = [(step, _name_of(step) | labels) for step, labels in found]
    given = spec.model_dump(include={"model", "seed", "stimulus_seed"}, exclude_none=True)
    for column, value in (given | spec.labels).items():
        known = ", ".join(dict.fromkeys(json.dumps(name.get(column)) for _, name in networks))
        networks = [(step, name) for step, name in networks if name.get(column) == value]
        if not networks:
            raise InputError(f"No network has {json.dumps(value)}. They have: {known}.", column)
    if len(networks) > 1:
        examples = "; or ".join(labels_text(name) for _, name in networks[:3])
        raise InputError(f"{len(networks)} networks fit. Name one, such as: {examples}.")
    return networks[0][0]


def _name_of(step: Step) -> Json:
    network, shown = step.params["network"], step.params["shown"]["selectivity"]
    return {"model": network["model"], "seed": network["seed"], "stimulus_seed": shown["seed"]}
