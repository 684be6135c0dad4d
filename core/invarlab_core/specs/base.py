"""What every spec has in common."""

import unicodedata
from collections import Counter
from collections.abc import Hashable
from typing import Annotated, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)

Item = TypeVar("Item", bound=Hashable)


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )


def _no_repeats(items: list[Item]) -> list[Item]:
    repeated = [item for item, count in Counter(items).items() if count > 1]
    if repeated:
        raise ValueError(f"{repeated[0]!r} is listed more than once")
    return items


Distinct = Annotated[list[Item], Field(min_length=1), AfterValidator(_no_repeats)]
Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
OneOrMore = Annotated[Distinct[Item], Listed]
Seed = Annotated[int, Field(ge=0, lt=1 << 31, strict=True)]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
# macOS spells the accents of file names in another way than editors do.
Name = Annotated[
    str,
    StringConstraints(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f]*$"),
    AfterValidator(lambda name: unicodedata.normalize("NFC", name)),
]
