"""What the studies of whole response patterns have in common."""

from typing import Annotated

from pydantic import Field

from invarlab_core.specs.base import Listed, Name
from invarlab_core.specs.image_sets import Fit
from invarlab_core.specs.models import LayerChoice, Models
from invarlab_core.specs.sweeps import Sweepable

Ids = Annotated[list[Name], Listed]


class PopulationStudy(Sweepable):
    name: Name | None = None
    stimuli: Name | None = Field(
        None, description="The id of a stimulus set, or of a collection of images"
    )
    fit: Fit = "stretch"
    models: Models = []
    layers: LayerChoice = ["all"]
