"""The parameters of a unit study's steps. A step's key covers all of them that can matter."""

from typing import Self

from pydantic import BaseModel

from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.stimuli import StimulusSet
from invarlab_core import versions
from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.unit_design import UnitDesign
from invarlab_core.specs.unit_study import EffectiveRange


class NetworkIdentity(BaseModel):
    """A network, and what runs it. A study fixes this when it starts."""

    model: str
    weights: str
    seed: int
    weights_hash: str
    runtime: dict[str, str | int]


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


class NetworkTask(Task):
    network: NetworkIdentity
    shapes: dict[str, list[int]]
    design: UnitDesign
    stimuli: dict[str, StimulusSet]

    @property
    def key(self) -> str:
        # Other networks and stimulus seeds stay out, so that adding one leaves this step as it is.
        unrelated = {"name", "collection", "models", "classes", "targets", "analyses", "stimuli"}
        return content_key(
            "network",
            versions.ANALYSIS,
            self.network.model_dump(),
            self.design.spec.model_dump(mode="json", exclude=unrelated),
            [self.design.targets, self.design.analyses],
            [stimuli.key for stimuli in self.stimuli.values()],
        )


class PixelTask(Task):
    stimuli: StimulusSet
    targets: list[str]
    settings: EffectiveRange

    @property
    def key(self) -> str:
        return content_key(
            "pixel_control", versions.ANALYSIS, self.stimuli.key, self.targets, self.settings.alpha
        )


class SummaryTask(Task):
    design: UnitDesign
    collection: CollectionSummary
    networks: list[NetworkIdentity]
    stimuli: list[StimulusSet]
    inputs: list[str]
    invarlab_version: str

    @property
    def key(self) -> str:
        described = self.model_dump(mode="json", exclude={"stimuli"})
        return content_key("summary", versions.ANALYSIS, described)
