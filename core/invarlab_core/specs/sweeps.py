"""Sweeps: a spec with lists in place of settings stands for one study for each combination."""

import copy
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Generic, Self, TypeVar, get_args

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from invarlab_core.specs.base import Name, Spec
from invarlab_core.specs.documents import describe_errors, field_errors
from invarlab_core.specs.models import Initialisation
from invarlab_core.specs.transforms import FACTORS

MAX_VARIANTS = 500

Label = str | int | float | bool | None
Document = dict[str, Any]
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
            for path, value in choice.settings.items():
                _set(document, path, value)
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
        given = copy.deepcopy(given)
        axes = [*_factor_axis(given)]
        for key in sorted(cls.model_fields.keys() & {"stimuli", "presentation"}):
            axes += _setting_axes(given.get(key), cls.model_fields[key].annotation, key, key)
        if isinstance(given.get("models"), dict):
            given["models"] = [given["models"]]
        for place, model in enumerate(_as_list(given.get("models"))):
            if isinstance(model, dict):
                path, name = f"models.{place}.initialisation", "initialisation"
                axes += _setting_axes(model.get(name), Initialisation, path, name)
        for axis in axes:
            for path, value in axis[0]["settings"].items():
                _set(given, path, value)
        return given | {"sweep": [*given.get("sweep", []), *axes]} if axes else given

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
        for path, value in first.settings.items():
            _set(chosen, path, value)
        if self.model_validate(plain) != self.model_validate(chosen):
            raise ValueError(
                f"`sweep` sets {', '.join(first.settings)}; change it there, or remove `sweep` and "
                "give a list"
            )


def labels_text(labels: dict[str, Label]) -> str:
    return ", ".join(f"{name} {value}" for name, value in labels.items())


def _factor_axis(given: Document) -> Iterator[list[Document]]:
    """Several factors, each with the recordings that were made under it."""
    transform, recordings = given.get("transform"), given.get("recordings")
    by_factor = isinstance(recordings, dict) and recordings and recordings.keys() <= FACTORS.keys()
    factors: Document = {}
    for each in transform if isinstance(transform, list) else [transform]:
        if isinstance(each, dict):
            factors |= {name: {name: levels} for name, levels in each.items()}
        elif each is not None:
            factors[str(each)] = each
    if by_factor and (strangers := given["recordings"].keys() - factors.keys()):
        raise ValueError(f"recordings: `transform` has no {min(strangers)}")
    if len(factors) > 1 and recordings and not by_factor:
        raise ValueError(
            "recordings: with several factors, say which one each recording varies, "
            f"as in `recordings: {{{next(iter(factors))}: ./rois.csv}}`"
        )
    axis = [
        {
            "labels": {"factor": name},
            "settings": {"transform": one}
            | ({"recordings": given["recordings"].get(name, [])} if by_factor else {}),
        }
        for name, one in factors.items()
    ]
    if len(axis) > 1:
        yield axis
    elif axis:
        given.update(axis[0]["settings"])


def _setting_axes(given: Any, kind: Any, path: str, column: str) -> Iterator[list[Document]]:
    specs = [each for each in (kind, *get_args(kind)) if isinstance(each, type)]
    fields = next((each.model_fields for each in specs if issubclass(each, Spec)), {})
    for key, value in given.items() if isinstance(given, dict) else ():
        if not (field := fields.get(key)):
            continue
        inner, name = f"{path}.{key}", f"{column}_{key}"
        yield from _setting_axes(value, field.annotation, inner, name)
        # A list such as a light's direction is one value.
        takes = field.annotation
        if _as_list(value) and not _fits(takes, value) and _fits(takes, value[0]):
            yield [{"labels": {name: _label(v)}, "settings": {inner: v}} for v in value]


def _fits(annotation: Any, value: object) -> bool:
    try:
        TypeAdapter(annotation).validate_python(value)
    except ValidationError:
        return False
    return True


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _label(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict) else value


def _set(document: Any, path: str, value: object) -> None:
    *parents, last = path.split(".")
    try:
        for key in parents:
            document = document[int(key) if isinstance(document, list) else key]
        document[last] = value
    except (LookupError, TypeError, ValueError):
        raise ValueError(f"sweep: there is no setting {path}") from None
