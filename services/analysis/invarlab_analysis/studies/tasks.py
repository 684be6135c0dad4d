"""The parameters of a unit study's steps. A step's key covers all of them that can matter."""

from urllib.parse import quote_plus

from invarlab_analysis.neurons.settings import NeuronSettings
from invarlab_analysis.studies.identity import NetworkIdentity
from invarlab_analysis.studies.shown import Shown
from invarlab_analysis.studies.task import Task
from invarlab_core import versions
from invarlab_core.hashing import content_key
from invarlab_core.levels import level_text
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.unit_axis import Level
from invarlab_core.specs.unit_design import UnitDesign
from invarlab_core.specs.unit_layers import StudyLayers
from invarlab_core.specs.unit_settings import PreferredFeatures
from invarlab_core.specs.unit_study import UnitStudySpec

Sets = dict[str, Shown]


class NetworkTask(Task):
    network: NetworkIdentity
    layers: StudyLayers
    design: UnitDesign
    shown: Sets

    @property
    def key(self) -> str:
        # Other networks and stimulus seeds stay out, so that adding one leaves this step as it is.
        own = set(self.design.analyses) - {"preferred_features"}
        return content_key(
            "network",
            versions.ANALYSIS,
            self.model_dump(mode="json", include={"network", "layers"}),
            self.design.spec.model_dump(mode="json", include=own),
            self.design.targets,
            [shown.key for shown in self.shown.values()],
        )


class PixelTask(Task):
    analysis: str
    design: UnitDesign
    shown: Sets

    @property
    def key(self) -> str:
        settings = self.design.spec.model_dump(mode="json", include={self.analysis})
        inputs = [shown.key for shown in self.shown.values()]
        return content_key("pixels", versions.ANALYSIS, settings, self.design.targets, inputs)


class NeuronsTask(Task):
    settings: NeuronSettings
    recordings: list[str]
    """The keys of their imports."""

    @property
    def key(self) -> str:
        described = self.model_dump(mode="json")
        return content_key("neurons", versions.ANALYSIS, versions.REPORT, described)


class FeatureImageTask(Task):
    """The preferred feature image of one group of units, pooled over some networks."""

    networks: dict[str, NetworkIdentity]
    """By the key of the step that classified the network's units."""
    layer: str
    target: str
    level: Level | None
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
        return "invariant" if self.level is None else f"specific {level_text(self.level)}"

    @property
    def artifact(self) -> str:
        whose = "pooled" if self.seed is None else self.seed
        parts = [self.model, self.layer, self.stimulus_seed, whose]
        name = "-".join(map(str, ["preferred_feature", *parts, self.target, self.group]))
        return f"arrays/{quote_plus(name)}.npy"

    @property
    def key(self) -> str:
        later = {"settings": {"levels", "mix_steps", "blur", "networks", "targets"}}
        described = self.model_dump(mode="json", exclude=later)
        return content_key("feature_image", versions.ANALYSIS, described, list(self.networks))


class FeatureComparisonTask(Task):
    images: list[FeatureImageTask]
    """The invariant group, then the three specific ones."""
    shown: Shown

    @property
    def key(self) -> str:
        settings = self.images[0].settings
        inputs = [self.shown.key, *(each.key for each in self.images)]
        return content_key("feature_comparison", inputs, settings.mix_steps, settings.blur)


class SummaryTask(Task):
    spec: UnitStudySpec
    design: UnitDesign | None
    """None in a study of recordings alone, as is `collection`."""
    collection: CollectionSummary | None
    networks: list[NetworkIdentity]
    layers: dict[str, StudyLayers]
    shown: list[Shown]
    inputs: list[str]
    """The steps about stimuli and networks."""
    recordings: list[str]
    neurons: str | None
    invarlab_version: str

    @property
    def key(self) -> str:
        described = self.model_dump(mode="json", exclude={"shown"})
        return content_key("summary", versions.REPORT, described)
