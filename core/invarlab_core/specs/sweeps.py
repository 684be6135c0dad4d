"""Sweeps: a spec with lists in place of settings stands for one study for each combination."""

import copy
import math
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from invarlab_core.specs.base import Name, Spec
from invarlab_core.specs.documents import describe_errors, field_errors
from invarlab_core.specs.sweep_lists import Document, apply, with_axes

MAX_VARIANTS = 500

Label = str | int | float | bool | None
Study = TypeVar("Study")


class Choice(Spec):
    labels: dict[Name, Label] = Field(description="The columns that it adds to tables")
    settings: dict[Name, Any] = Field(description="By dotted path, such as `stimuli.ambient`")


Axis = Annotated[list[Choice], Field(min_length=1)]


@dataclass(frozen=True)
class Variant(Generic[Study]):
    labels: dict[str, Label]
    model: str | None
    """The model whose checkpoints or initialisation it varies."""
    spec: Study


class Sweepable(Spec):
    sweep: list[Axis] = Field([], description="Made from the lists given in place of settings")

    @property
    def is_swept(self) -> bool:
        return bool(self.sweep) or any(model.checkpoints for model in getattr(self, "models", []))

    def variants(self) -> list[Variant[Self]]:
        """A model with axes of its own runs alone, so that no other is counted once for each."""
        base = self.model_dump(mode="json", exclude={"sweep"})
        models = base.get("models", [])
        own = [self._axes_of(place, model) for place, model in enumerate(models)]
        shared = [axis for axis in self.sweep if not any(axis in axes for axes in own)]
        groups = [([place], axes) for place, axes in enumerate(own) if axes]
        if (plain := [place for place, axes in enumerate(own) if not axes]) or not groups:
            groups.insert(0, (plain, []))
        count = sum(math.prod(map(len, [*shared, *axes])) for _, axes in groups)
        if count > MAX_VARIANTS:
            raise ValueError(f"the lists make {count:,} studies, and the limit is {MAX_VARIANTS}")
        return [
            self._variant(base, [*common, *choices], places, bool(axes))
            for common in product(*shared)
            for places, axes in groups
            for choices in product(*axes)
        ]

    def _axes_of(self, place: int, model: Document) -> list[list[Choice]]:
        path = f"models.{place}."
        axes = [
            axis for axis in self.sweep if any(key.startswith(path) for key in axis[0].settings)
        ]
        checkpoints = [
            Choice(
                labels={"checkpoint": each["at"]},
                settings={f"{path}weights": each["weights"], f"{path}checkpoints": None},
            )
            for each in model["checkpoints"] or []
        ]
        return [*axes, checkpoints] if checkpoints else axes

    def _variant(
        self, base: Document, choices: list[Choice], places: list[int], is_alone: bool
    ) -> Variant[Self]:
        document, labels = copy.deepcopy(base), dict[str, Label]()
        for choice in choices:
            labels |= choice.labels
            apply(choice.settings, document)
        models = document["models"] = [document["models"][place] for place in places]
        try:
            spec = self.model_validate(document)
        except ValidationError as error:
            cause = describe_errors(field_errors(error.errors()))
            raise ValueError(f"with {labels_text(labels)}: {cause}") from error
        return Variant(
            labels, (models[0]["label"] or models[0]["name"]) if is_alone else None, spec
        )

    @model_validator(mode="before")
    @classmethod
    def _lists_become_axes(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("sweep", []), list):
            return given
        return with_axes(given, cls.model_fields)

    @model_validator(mode="after")
    def _every_variant_is_valid(self) -> Self:
        if self.is_swept:
            names = [(each.model, labels_text(each.labels)) for each in self.variants()]
            if len(set(names)) < len(names):
                raise ValueError("a value is listed twice, or two swept models need a `label`")
        for axis in self.sweep:
            self._require_unedited(axis[0])
        return self

    def _require_unedited(self, first: Choice) -> None:
        """A stored spec shows each axis's first value, and a change to it would have no effect."""
        plain, chosen = (self.model_dump(mode="json", exclude={"sweep"}) for _ in range(2))
        apply(first.settings, chosen)
        if self.model_validate(plain) != self.model_validate(chosen):
            raise ValueError(
                f"`sweep` sets {', '.join(first.settings)}; change it there, or remove `sweep` and "
                "give a list"
            )


def labels_text(labels: dict[str, Label]) -> str:
    return ", ".join(f"{name} {value}" for name, value in labels.items())
