"""Finds the lists that a spec gives in place of settings, and writes them out as axes."""

import copy
import json
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from invarlab_core.specs.base import Spec
from invarlab_core.specs.models import Initialisation
from invarlab_core.specs.transforms import FACTORS

Document = dict[str, Any]


def with_axes(given: Document, fields: Mapping[str, FieldInfo]) -> Document:
    """A copy with each such list in `sweep`, and its first value in its place."""
    given = copy.deepcopy(given)
    axes = [*_factor_axis(given)]
    for key in sorted(fields.keys() & {"stimuli", "presentation"}):
        axes += _setting_axes(given.get(key), fields[key].annotation, key, key)
    if isinstance(given.get("models"), dict):
        given["models"] = [given["models"]]
    for place, model in enumerate(_as_list(given.get("models"))):
        if isinstance(model, dict):
            path, name = f"models.{place}.initialisation", "initialisation"
            axes += _setting_axes(model.get(name), Initialisation, path, name)
    for axis in axes:
        apply(axis[0]["settings"], given)
    return given | {"sweep": [*given.get("sweep", []), *axes]} if axes else given


def apply(settings: Document, document: Document) -> None:
    """Sets each value at its dotted path."""
    for path, value in settings.items():
        *parents, last = path.split(".")
        inner: Any = document
        try:
            for key in parents:
                inner = inner[int(key) if isinstance(inner, list) else key]
            inner[last] = value
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"sweep: there is no setting {path}") from None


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
