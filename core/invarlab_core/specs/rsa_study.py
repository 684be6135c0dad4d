"""The spec of a representational similarity analysis."""

from typing import Literal

from pydantic import Field

from invarlab_core.specs.base import Seed
from invarlab_core.specs.population_study import Ids, PopulationStudy


class RsaStudySpec(PopulationStudy):
    kind: Literal["rsa"]
    recordings: Ids = []
    model_rdms: Ids = Field([], description="Recordings whose RDMs are scored as models are")
    normalise: Literal["none", "center", "zscore"] = "none"
    seed: Seed = Field(0, description="Of the bootstraps")
