"""Laying out every variant of a sweep, with the steps that they share done once."""

import pkgutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

from invarlab_analysis.file_names import file_stem
from invarlab_analysis.step_kinds import STEP_KINDS
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.task import Task, step_of
from invarlab_core import versions
from invarlab_core.db.schema import Json
from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_core.jobs.graph import StepPlan
from invarlab_core.specs.sweeps import Label, labels_text


class PlannedVariant(BaseModel):
    labels: dict[str, Label]
    model: str | None
    steps: list[str]
    """The keys of its steps. The last one writes its report."""

    @property
    def folder(self) -> str:
        return str(_placing([self])["folder"])

    @property
    def text(self) -> str:
        return ", ".join(filter(None, [self.model, labels_text(self.labels)])) or "the others"


class SweepTask(Task):
    spec: dict[str, Any]
    variants: list[PlannedVariant]
    failures: list[dict[str, str]]
    invarlab_version: str

    @property
    def key(self) -> str:
        return content_key("sweep", versions.REPORT, self.model_dump(mode="json"))

    def labels_of(self, variant: PlannedVariant) -> dict[str, Label]:
        """With an empty cell for each label that only other variants have."""
        return {name: variant.labels.get(name) for each in self.variants for name in each.labels}


def planned_by(run: StepRun, kind: str, params: Json) -> Sequence[StepPlan]:
    outcome: Outcome = pkgutil.resolve_name(STEP_KINDS[kind])(run.with_params(params))
    return outcome.next_steps


def plan_sweep(run: StepRun) -> Outcome:
    steps: dict[str, StepPlan] = {}
    users = defaultdict[str, list[PlannedVariant]](list)
    variants: list[PlannedVariant] = []
    for each in run.params["variants"]:
        run.advance(len(variants) / len(run.params["variants"]))
        own = planned_by(run, each["kind"], each["params"])
        variant = PlannedVariant(
            labels=each["labels"], model=each["model"], steps=[step.key for step in own]
        )
        variants.append(variant)
        for step in own:
            steps.setdefault(step.key, step)
            users[step.key].append(variant)
    placed = [_placed(step, users[key]) for key, step in steps.items()]
    task = SweepTask(
        spec=run.params["spec"],
        variants=variants,
        failures=[],
        invarlab_version=version("invarlab"),
    )
    params = {"job": run.params["job"], "sweep": task.model_dump(mode="json")}
    key, ends = content_key("conclude_sweep", run.params["job"]), _last_steps(variants)
    return Outcome(
        next_steps=[*placed, StepPlan("conclude_sweep", key, "gather", params, 0.1, ends)]
    )


def conclude_sweep(run: StepRun) -> Outcome:
    task, errors = SweepTask.model_validate(run.params["sweep"]), run.given_up()
    variants, failures = [], []
    for variant in task.variants:
        *earlier, last = variant.steps
        if last in errors:
            failures.append({"network": variant.text, "detail": errors[last]["detail"]})
        else:
            kept = [key for key in earlier if key not in errors]
            report = run.result_of(last).get("report", last)
            variants.append(variant.model_copy(update={"steps": [*kept, report]}))
    if not variants:
        raise InputError(failures[0]["detail"], "models")
    task = task.model_copy(update={"variants": variants, "failures": failures})
    return Outcome(
        next_steps=[step_of("sweep_summary", "report", task, 3, after=_last_steps(variants))]
    )


def _last_steps(variants: list[PlannedVariant]) -> list[str]:
    return [*dict.fromkeys(variant.steps[-1] for variant in variants)]


def _placed(step: StepPlan, users: list[PlannedVariant]) -> StepPlan:
    placing = _placing(users)
    which = f" ({labels_text(placing['labels'])})" if placing["labels"] else ""
    if step.kind == "conclude":
        # A variant whose networks all fail must not end the others.
        passed_on = {"placing": placing | {"label": f"report{which}"}}
        step = replace(step, optional=True, params=step.params | passed_on)
    return replace(step, label=step.label + which, **placing)


def _placing(users: list[PlannedVariant]) -> Json:
    """A step has the labels on which all its variants agree, so that no row is there twice."""
    first, *others = users
    labels = {
        name: value
        for name, value in first.labels.items()
        if all(name in other.labels and other.labels[name] == value for other in others)
    }
    model = None if any(other.model != first.model for other in others) else first.model
    stem = file_stem(model, *(f"{name}_{value}" for name, value in labels.items()))
    return {
        "labels": labels,
        "folder": f"variants/{stem or 'others'}" if stem or not others else None,
    }
