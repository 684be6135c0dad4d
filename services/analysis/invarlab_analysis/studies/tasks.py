"""The parameters of a unit study's steps. A step's key covers all of them that can matter."""

from urllib.parse import quote_plus

from invarlab_analysis.studies.identity import NetworkIdentity
from invarlab_analysis.studies.stimuli import StimulusSet
from invarlab_analysis.studies.task import Task
from invarlab_core import versions
from invarlab_core.hashing import content_key
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.unit_design import Layers, UnitDesign
from invarlab_core.specs.unit_study import Clustering, EffectiveRange, PreferredFeatures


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
