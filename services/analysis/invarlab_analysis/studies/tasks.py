"""The parameters of a unit study's steps. A step's key covers all of them that can matter."""

from typing import Any, Self
from urllib.parse import quote_plus

from pydantic import BaseModel

from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.stimuli import StimulusSet
from invarlab_core import versions
from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.unit_design import Layers, UnitDesign
from invarlab_core.specs.unit_study import Clustering, EffectiveRange, PreferredFeatures
from invarlab_proto.features.v1 import features_pb2


class NetworkIdentity(BaseModel):
    """A network, and what runs it. A study fixes this when it starts."""

    model: str
    weights: str
    seed: int
    weights_hash: str
    runtime: dict[str, Any]

    @property
    def model_message(self) -> features_pb2.Model:
        return features_pb2.Model(name=self.model, weights=self.weights, seed=self.seed)

    @property
    def runtime_message(self) -> features_pb2.Runtime:
        return features_pb2.Runtime(**self.runtime)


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
    layers: Layers
    design: UnitDesign
    stimuli: dict[str, StimulusSet]

    @property
    def key(self) -> str:
        # Other networks and stimulus seeds stay out, so that adding one leaves this step as it is.
        own = {"layers", *self.design.analyses} - {"preferred_features"}
        return content_key(
            "network",
            versions.ANALYSIS,
            self.network.model_dump(),
            self.design.spec.model_dump(mode="json", include=own),
            self.design.targets,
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


class PixelClusteringTask(Task):
    stimuli: StimulusSet
    settings: Clustering

    @property
    def key(self) -> str:
        settings = self.settings.model_dump()
        return content_key("pixel_clustering", versions.ANALYSIS, self.stimuli.key, settings)


class FeatureImageTask(Task):
    """The preferred feature image of one group of units, pooled over some networks."""

    networks: dict[str, NetworkIdentity]
    """By the key of the step that classified the network's units."""
    layer: str
    target: str
    azimuth: float | None
    """Of the specific group; None for the invariant one."""
    stimulus_seed: int
    size: int
    settings: PreferredFeatures

    @property
    def model(self) -> str:
        return next(iter(self.networks.values())).model

    @property
    def seed(self) -> int | None:
        return next(iter(self.networks.values())).seed if self.settings.per_network else None

    @property
    def group(self) -> str:
        return "invariant" if self.azimuth is None else f"specific {self.azimuth:g}"

    @property
    def artifact(self) -> str:
        whose = "pooled" if self.seed is None else self.seed
        parts = [self.model, self.layer, self.stimulus_seed, whose]
        name = "-".join(map(str, ["preferred_feature", *parts, self.target, self.group]))
        return f"arrays/{quote_plus(name)}.npy"

    @property
    def key(self) -> str:
        later = {"settings": {"azimuths", "mix_steps", "blur", "networks", "targets"}}
        described = self.model_dump(mode="json", exclude=later)
        return content_key("feature_image", versions.ANALYSIS, described, list(self.networks))


class FeatureComparisonTask(Task):
    images: list[FeatureImageTask]
    """The invariant group, then the three specific ones."""
    stimuli: StimulusSet

    @property
    def key(self) -> str:
        settings = self.images[0].settings
        inputs = [self.stimuli.key, *(each.key for each in self.images)]
        return content_key("feature_comparison", inputs, settings.mix_steps, settings.blur)


class SummaryTask(Task):
    design: UnitDesign
    collection: CollectionSummary
    networks: list[NetworkIdentity]
    layers: dict[str, Layers]
    stimuli: list[StimulusSet]
    inputs: list[str]
    invarlab_version: str

    @property
    def key(self) -> str:
        described = self.model_dump(mode="json", exclude={"stimuli"})
        return content_key("summary", versions.REPORT, described)
