"""Every kind of study."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from invarlab_core.specs.features_study import FeaturesStudySpec
from invarlab_core.specs.pattern_study import PatternStudySpec
from invarlab_core.specs.rsa_study import RsaStudySpec
from invarlab_core.specs.unit_study import UnitStudySpec

PopulationSpec = FeaturesStudySpec | PatternStudySpec | RsaStudySpec
StudySpec = Annotated[UnitStudySpec | PopulationSpec, Field(discriminator="kind")]

STUDY = TypeAdapter[UnitStudySpec | PopulationSpec](StudySpec)
# The keys whose values are lists of recordings.
RECORDING_KEYS = ("recordings", "model_rdms")
