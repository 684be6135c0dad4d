"""A study's JSON Schema: pydantic's, with the shorthands and sweeps that validators accept."""

from collections.abc import Iterator
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from invarlab_core.specs.base import Listed
from invarlab_core.specs.collection import CollectionSpec
from invarlab_core.specs.features_study import _SHORTHAND as READOUTS
from invarlab_core.specs.recording import RecordingSpec
from invarlab_core.specs.studies import RECORDING_KEYS, STUDY, StudySpec
from invarlab_core.specs.transforms import FACTORS

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string", "minLength": 1}
_PATH = _TEXT | {"description": "A path, relative to the spec, or an id"}
_NOTES = ("title", "description", "default")


class _WithSingleValues(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> Schema:
        found = super().function_before_schema(schema)
        is_listed = schema["function"]["function"] is Listed.func
        return _either(found, found["items"]) if is_listed else found


@cache
def study_schema(with_paths: bool) -> Schema:
    """It checks each key alone. Rules between keys, and what files hold, need `invarlab run`."""
    readers: list[TypeAdapter[Any]] = [STUDY]
    if with_paths:
        readers += [TypeAdapter(CollectionSpec), TypeAdapter(RecordingSpec)]
    inputs: list[Any] = [(at, "validation", each) for at, each in enumerate(readers)]
    _, found = TypeAdapter.json_schemas(inputs, schema_generator=_WithSingleValues)
    defined: dict[str, Schema] = found["$defs"]
    names = [kind.__name__ for kind in get_args(get_args(StudySpec)[0])]
    studies = {defined[name]["properties"]["kind"]["const"]: name for name in names}
    _allow_sweeps(defined, [defined[name] for name in names])
    if with_paths:
        _allow_paths(defined, [defined[name] for name in names])
    _allow_shorthands(defined, [defined[name] for name in names])
    return {
        "$schema": _WithSingleValues.schema_dialect,
        "title": "An invarlab study",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(studies)}},
        # Not `oneOf`, with which an editor would report the faults of every kind.
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
                "then": _ref(name),
            }
            for kind, name in studies.items()
        ],
        "$defs": defined,
    }


def _allow_sweeps(defined: dict[str, Schema], studies: list[Schema]) -> None:
    swept = [
        study["properties"].get(key, {}) for study in studies for key in ("stimuli", "presentation")
    ]
    for name in {"Initialisation", *(name for each in swept for name in _used(each, defined))}:
        keys = defined[name].get("properties", {})
        keys.update({key: _either(each, _list_of(_bare(each))) for key, each in keys.items()})
    factor = {"enum": list(FACTORS)}
    for keys in (study["properties"] for study in studies if "transform" in study["properties"]):
        branches = keys["transform"].get("anyOf", [keys["transform"]])
        for branch in (inner for each in branches for inner in each.get("oneOf", [each])):
            if branch.get("type") == "object":
                branch["propertyNames"] = factor
            elif branch.get("type") == "string":
                branch.update(factor)
                keys["transform"] = _either(keys["transform"], _list_of(factor))


def _allow_paths(defined: dict[str, Schema], studies: list[Schema]) -> None:
    for name in ("CollectionSpec", "RecordingSpec"):
        keys = defined[name]["properties"]
        keys.update(dict.fromkeys(["path", *sorted(keys.keys() & {"mask", "labels"})], _PATH))
    for keys in (study["properties"] for study in studies):
        is_unit_study = keys["kind"]["const"] == "unit_invariance"
        for key in keys.keys() & {"collection", *["stimuli"] * (not is_unit_study)}:
            keys[key] = _either(keys[key], _ref("CollectionSpec")) | {
                "description": "A folder or zip, relative to the spec; an id; or builtin:furniture"
            }
        recording = {"anyOf": [_PATH, _ref("RecordingSpec")]}
        keys.update(
            dict.fromkeys(
                keys.keys() & RECORDING_KEYS,
                _either(recording, {"type": "array", "items": recording}),
            )
        )
    defined["Checkpoint"]["properties"]["weights"] = _PATH
    defined["Background"]["properties"]["photograph"]["anyOf"] += [_PATH]
    by_step = {"type": "object", "additionalProperties": _PATH}
    for model in _models(defined):
        keys = model["properties"]
        keys["onnx"] = _either(keys["onnx"], _PATH)
        keys["checkpoints"] = _either(keys["checkpoints"], _PATH, _list_of(_PATH), by_step)
        model["anyOf"] = [{"required": model.pop("required")}, {"required": ["onnx"]}]


def _allow_shorthands(defined: dict[str, Schema], studies: list[Schema]) -> None:
    for keys in (study["properties"] for study in studies):
        if keys["models"].get("type") == "array":
            keys["models"] = _either(keys["models"], keys["models"]["items"] | {"type": "object"})
        if {"transform", "recordings"} <= keys.keys():
            names, lists = {"enum": list(FACTORS)}, _bare(keys["recordings"])
            by_factor = {"type": "object", "propertyNames": names, "additionalProperties": lists}
            keys["recordings"] = _either(keys["recordings"], by_factor)
    words = {"ModelSpec": _TEXT, "UnitModel": _TEXT, "FactorColumn": _TEXT, "LevelColumn": _TEXT}
    for name, word in (words | {"Readout": {"enum": list(READOUTS)}}).items():
        if name in defined:
            defined[name] = _either(defined[name], word)


def _models(defined: dict[str, Schema]) -> list[Schema]:
    return [each for each in defined.values() if "checkpoints" in each.get("properties", {})]


def _used(schema: Any, defined: dict[str, Schema]) -> Iterator[str]:
    """The definitions that a schema refers to, at any depth."""
    if isinstance(schema, dict) and "$ref" in schema:
        yield (name := schema["$ref"].rpartition("/")[2])
        yield from _used(defined[name], defined)
    elif isinstance(schema, dict | list):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from _used(inner, defined)


def _either(schema: Schema, *others: Schema) -> Schema:
    notes = {key: schema[key] for key in _NOTES if key in schema}
    bare = _bare(schema)
    return notes | {"anyOf": [*(bare["anyOf"] if bare.keys() == {"anyOf"} else [bare]), *others]}


def _bare(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key not in _NOTES}


def _list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item, "minItems": 1}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}
