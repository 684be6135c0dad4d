"""What the studies of whole response patterns have in common."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from invarlab_core.specs.base import Listed, Name
from invarlab_core.specs.image_sets import Fit
from invarlab_core.specs.models import LayerChoice, Models
from invarlab_core.specs.sweeps import Sweepable

Ids = Annotated[list[Name], Listed]


class PopulationStudy(Sweepable):
    kind: str
    name: Name | None = None
    stimuli: Name | None = Field(
        None, description="The id of a stimulus set, or of a collection of images"
    )
    fit: Fit = "stretch"
    models: Models = []
    layers: LayerChoice = ["all"]

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        if self.fit != "stretch" and not self.stimuli:
            raise ValueError("`fit` is for ready-made `stimuli`")
        if self.kind != "features" and any(model.name == "pixels" for model in self.models):
            raise ValueError("the pixels are always layer 0, so leave them out of `models`")
        return self
