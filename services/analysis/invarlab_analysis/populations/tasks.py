"""The parameters of a population study's steps."""

import re
from typing import Any

from pydantic import BaseModel

from invarlab_analysis.populations.method import NetworkName
from invarlab_analysis.populations.showing import Showing
from invarlab_analysis.studies.identity import NetworkIdentity
from invarlab_analysis.studies.stimuli import AnySet
from invarlab_analysis.studies.task import Task
from invarlab_core import versions
from invarlab_core.hashing import content_key
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.studies import RECORDING_KEYS, PopulationSpec

# These name a study or its inputs, which keys cover by their content.
_NOT_SETTINGS = {"name", "collection", "stimuli", "models", "layers", *RECORDING_KEYS}


class StudyTask(Task):
    spec: PopulationSpec
    stimuli: AnySet | None
    """The set whose step has the manifest. Networks may see its images at other sizes."""

    @property
    def settings(self) -> list[Any]:
        shared = self.spec.model_dump(mode="json", exclude=_NOT_SETTINGS)
        return [versions.POPULATIONS, shared, self.stimuli and self.stimuli.key]


class BaselinesTask(StudyTask):
    pixels: Showing | None
    recordings: dict[str, list[str]]
    """The keys of their imports, by the spec's key that lists them."""

    @property
    def key(self) -> str:
        inputs = [self.pixels and self.pixels.key, self.recordings, bool(self.spec.models)]
        return content_key("baselines", self.settings, inputs)


class NetworkTask(StudyTask):
    showing: Showing
    baselines: str | None

    @property
    def key(self) -> str:
        network = self.showing.network.model_dump()
        return content_key("population", self.settings, self.showing.key, network, self.baselines)


class Failure(BaseModel):
    network: str
    detail: str


class SummaryTask(StudyTask):
    collection: CollectionSummary | None
    recordings: dict[str, list[str]]
    baselines: str | None
    networks: dict[str, NetworkIdentity]
    """By the key of their step."""
    failures: list[Failure]
    invarlab_version: str

    @property
    def inputs(self) -> list[str]:
        first = [self.stimuli.key if self.stimuli else None, self.baselines]
        return [*filter(None, first), *self.networks]

    @property
    def key(self) -> str:
        described = self.model_dump(mode="json", exclude={"stimuli"})
        return content_key("population_summary", versions.REPORT, described, self.inputs)


def name_of(network: NetworkIdentity) -> NetworkName:
    seed = network.seed if network.weights == "random" else None
    # A library's architectures are grouped by their first word: resnet18 and timm:resnet50.a1_in1k.
    word = re.match("(?:timm:)?((?:wide_)?[a-z]+)", network.request["name"])
    family = word[1] if word and network.family in ("torchvision", "timm") else network.family
    return NetworkName(network.model, network.weights, seed, network.training, family)
