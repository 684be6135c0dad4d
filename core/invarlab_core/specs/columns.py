"""A factor whose levels are a column of a manifest."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from invarlab_core.levels import as_level
from invarlab_core.specs.base import Name, Spec

GivenLevel = Annotated[float | Name, AfterValidator(as_level)]
ColumnName = Annotated[Name, AfterValidator(str.lower)]


class ManifestColumn(Spec):
    """What unit and pattern studies both say of it. Its name alone may stand for it."""

    column: ColumnName
    unit: Annotated[str, Field(max_length=32)] = ""
    where: dict[ColumnName, GivenLevel] = Field(
        {}, description="Only the images with these values in other columns"
    )

    @model_validator(mode="before")
    @classmethod
    def _from_its_name(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str) else given
