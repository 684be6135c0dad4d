"""The spec of a pattern study. Defaults are the design of Conwell & Alvarez (2020)."""

from typing import Literal

from pydantic import Field

from invarlab_core.specs.base import Name, Seed
from invarlab_core.specs.image_sets import Presentation
from invarlab_core.specs.population_study import Ids, PopulationStudy
from invarlab_core.specs.transforms import Transform


class PatternStudySpec(PopulationStudy):
    kind: Literal["pattern_invariance"]
    collection: Name | None = Field(None, description="The objects to transform; or give `stimuli`")
    transform: Transform = {"rotation": [0, 45, 90, 135, 180]}
    presentation: Presentation = Presentation()
    recordings: Ids = []
    reference: float | Name | None = None
    normalise: Literal["none", "center", "zscore"] = "none"
    seed: Seed = Field(0, description="Of the bootstraps and splits")
