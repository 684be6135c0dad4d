"""A step's parameters, and turning them into a step."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.stimuli import AnySet
from invarlab_core.errors import InputError
from invarlab_core.jobs.graph import StepPlan

# Rough seconds per image, for the progress bar.
RENDER_COST = 4e-4


class Task(BaseModel):
    @property
    def key(self) -> str:
        raise NotImplementedError

    @classmethod
    def of(cls, run: StepRun) -> Self:
        task = cls.model_validate(run.params)
        if task.key != run.key:
            raise InputError("invarlab was upgraded after this study began. Submit it again.")
        return task


def step_of(
    kind: str,
    label: str,
    task: Task | AnySet,
    cost: float,
    reads: Sequence[AnySet] = (),
    after: Sequence[str] = (),
) -> StepPlan:
    """The sets that a step reads must exist first, and stay in the cache until it ends."""
    inputs = [*after, *(stimuli.key for stimuli in reads)]
    holds = [stimuli.prefix for stimuli in reads]
    return StepPlan(kind, task.key, label, task.model_dump(mode="json"), cost, inputs, holds)


def stimulus_step(stimuli: AnySet) -> StepPlan:
    label = f"{stimuli.name} images" if stimuli.name else "images"
    return step_of("stimulus_set", label, stimuli, RENDER_COST * stimuli.n_images)
