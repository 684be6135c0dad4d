"""A recording: a file and how to read it, or a simulation."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from invarlab_core.levels import level_text, level_value
from invarlab_core.specs.base import Distinct, Name, Seed, Sha256, Spec

# YAML reads `subject: 1` as a number.
Text = Annotated[
    Name,
    BeforeValidator(
        lambda value: str(value) if type(value) in (int, float) else value,
        json_schema_input_type=Name | float,
    ),
]
Level = Annotated[Text, AfterValidator(level_text)]
Label = Literal["id", "identity", "level", "class", "run", "repeat", "region", "subject", "session"]
AxisName = Literal[
    "condition", "identity", "level", "run", "repeat", "region", "subject", "session",
    "channel", "pair", "rdm",
]  # fmt: skip
Count = Annotated[int, Field(ge=1, le=1000, strict=True)]


class SimulatedRegion(Spec):
    invariance: float = Field(
        ge=0, le=1, description="At 0, another level is as unlike as another identity"
    )
    falloff: float | None = Field(
        None, gt=0, description="The distance in level over which invariance falls by a factor of e"
    )


class Simulation(Spec):
    """Made-up responses whose invariance is known. docs/recordings.md has the formula."""

    regions: dict[Name, SimulatedRegion] = Field(min_length=1, max_length=100)
    identities: Annotated[Count, Field(ge=2)] | Annotated[Distinct[Text], Field(min_length=2)] = 8
    levels: Distinct[Level] = Field(["0", "45", "90", "135", "180"], max_length=360)
    period: float | None = Field(None, gt=0, description="360 for angles, so that 350 is near 0")
    subjects: Count | Distinct[Text] = 1
    runs: Count = 1
    repeats: Count = Field(4, description="Of each condition in each run")
    channels: int = Field(200, ge=2, strict=True)
    baseline: float = Field(
        0.2, ge=0, lt=1, description="The share of signal that all stimuli have"
    )
    noise: float = Field(0.5, ge=0, le=1000, description="Its s.d., where the signal's is 1")
    run_noise: float = Field(0, ge=0, le=1000, description="Likewise, shared by a run's patterns")
    seed: Seed = 0

    @model_validator(mode="after")
    def _distances_exist(self) -> Self:
        words = [level for level in self.levels if isinstance(level_value(level), str)]
        if words and any(region.falloff for region in self.regions.values()):
            raise ValueError(f"`falloff` needs levels that are numbers, and {words[0]!r} is not")
        return self


class RecordingSpec(Spec):
    name: Name | None = Field(None, description="For messages; usually the file's name")
    upload: Sha256 | None = Field(None, description="The id of an uploaded file")
    simulate: Simulation | None = None

    mask: Sha256 | None = Field(None, description="The id of an uploaded NIfTI mask")
    mask_regions: dict[int, Name] = Field({}, description="Region names by the mask's values")
    labels: Sha256 | None = Field(
        None, description="The id of an uploaded table with a row for each pattern or condition"
    )
    variable: Name | None = Field(None, description="The one with the data, such as `RDMs.RDM`")
    axes: Annotated[list[AxisName], Field(min_length=1, max_length=10)] | None = Field(
        None, description="What each axis counts, starting with those of a cell or struct array"
    )
    label_variables: dict[Label, Name] = Field(
        {}, description="The variable or column that holds each label"
    )
    ignore: list[Text] = Field([], description="Columns or variables to leave out")

    conditions: Literal["stimulus_order"] | Annotated[list[Text], Field(min_length=1)] | None = (
        Field(None, description="The ids along the `condition` axis")
    )
    identities: Distinct[Text] | None = Field(None, description="Along the `identity` axis")
    levels: Distinct[Level] | None = Field(None, description="Along the `level` axis")
    regions: Distinct[Text] | None = Field(None, description="Along the `region` axis")
    subjects: Distinct[Text] | None = Field(None, description="Along the `subject` axis")
    region: Text | None = Field(None, description="Of the whole file")
    subject: Text | None = Field(None, description="Of the whole file")
    session: Text | None = Field(None, description="Of the whole file")

    measure: Name | None = Field(None, description="The RDMs' distance, such as `correlation`")
    similarity: bool = Field(False, description="The matrices hold r, to be read as 1 - r")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.upload is None) == (self.simulate is None):
            raise ValueError("give either `upload` or `simulate`")
        unused = sorted(self.model_dump(exclude_defaults=True).keys() - {"name", "simulate"})
        if self.simulate and unused:
            raise ValueError(f"a simulation takes no `{unused[0]}`")
        return self

    @model_validator(mode="after")
    def _said_once(self) -> Self:
        for one, other in [
            ("region", "regions"),
            ("subject", "subjects"),
            ("conditions", "identities"),
            ("conditions", "levels"),
        ]:
            if getattr(self, one) and getattr(self, other):
                raise ValueError(f"give `{one}` or `{other}`, not both")
        if self.mask_regions and not self.mask:
            raise ValueError("`mask_regions` needs a `mask`")
        return self

    @model_validator(mode="after")
    def _axes_make_sense(self) -> Self:
        if (axes := self.axes) is None:
            return self
        square = axes.count("condition") == 2
        if square + ("pair" in axes) + ("channel" in axes) != 1:
            raise ValueError(
                "`axes` needs one of: `channel` for responses, `condition` twice for square RDMs, "
                "`pair` for condensed RDMs"
            )
        if len(set(axes)) + square < len(axes):
            raise ValueError("only `condition` can be in `axes` twice")
        if "channel" in axes:
            if ("condition" in axes) == ("identity" in axes) or "rdm" in axes:
                raise ValueError("responses need a `condition` or an `identity` axis, and no `rdm`")
        elif {"identity", "level", "run", "repeat"} & {*axes} or {"pair", "condition"} <= {*axes}:
            raise ValueError("the other axes of RDMs are `region`, `subject`, `session` or `rdm`")
        return self
