"""The spec of a representational similarity analysis."""

from typing import Literal, Self

from pydantic import Field, model_validator

from invarlab_core.specs.base import OneOrMore, Seed, Spec
from invarlab_core.specs.population_study import Ids, PopulationStudy

Distance = Literal["correlation", "cosine", "euclidean", "crossnobis"]
Comparison = Literal["pearson", "spearman", "kendall_tau_a", "whitened_cosine"]


class Bootstrap(Spec):
    over: OneOrMore[Literal["subjects", "stimuli"]] = Field(
        ["subjects", "stimuli"], description="What intervals and tests generalise to"
    )
    draws: int = Field(1000, ge=100, le=10_000, description="Of the stimuli")


class RsaStudySpec(PopulationStudy):
    kind: Literal["rsa"]
    recordings: Ids = []
    model_rdms: Ids = Field([], description="Recordings whose RDMs are scored as models are")
    distance: Distance = Field("correlation", description="Between recorded responses")
    model_distance: Distance | None = Field(
        None, description="For networks, pixels and `model_rdms`; by default `distance`"
    )
    noise: Literal["shrinkage", "diagonal", "none"] = Field(
        "shrinkage", description="The covariance by which crossnobis distances are whitened"
    )
    comparisons: OneOrMore[Comparison] = ["spearman"]
    cka: bool = Field(True, description="Also linear CKA, where both sides have responses")
    between_regions: bool = Field(True, description="Also each region against every other")
    bootstrap: Bootstrap = Bootstrap()
    correction: Literal["fdr", "holm"] = Field("fdr", description="Of p over a network's layers")
    normalise: Literal["none", "center", "zscore"] = "none"
    seed: Seed = Field(0, description="Of the bootstraps")

    @property
    def noiseless_distance(self) -> Distance:
        """Without noise, a crossnobis distance is the squared Euclidean distance."""
        distance = self.model_distance or self.distance
        return "euclidean" if distance == "crossnobis" else distance

    @model_validator(mode="after")
    def _has_something_to_compare(self) -> Self:
        if not (self.models or self.recordings):
            raise ValueError("give `models`, `recordings` or both")
        if self.models and not self.stimuli:
            raise ValueError("models need `stimuli`")
        if self.model_rdms and not self.recordings:
            raise ValueError("`model_rdms` need `recordings` to be scored against")
        if self.noise != "shrinkage" and self.distance != "crossnobis":
            raise ValueError("`noise` needs `distance: crossnobis`")
        return self
