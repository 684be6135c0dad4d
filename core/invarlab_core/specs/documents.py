"""Reading a spec's text, and wording what is wrong with it."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import SafeConstructor

from invarlab_core.errors import InputError

MAX_DEPTH = 16
MAX_VALUES = 100_000

_STUDY_KINDS = ("unit_invariance", "pattern_invariance", "rsa", "features")
_BRANCH = re.compile(r"(function-\w+|literal|tuple|list|)\[")


class _DatesAsText(SafeConstructor):
    """A study may be named 2027-01-02."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def parse_spec(text: bytes, is_json: bool) -> dict[str, Any]:
    """JSON, or YAML 1.2, where `no` is text and 1e-3 a number. A repeated key is an error."""
    try:
        document = json.loads(text, object_pairs_hook=_no_repeats) if is_json else _yaml(text)
        if not isinstance(document, dict):
            raise InputError("A spec must be a mapping of keys to values.")
        # Only what JSON can hold, and only text that can be stored.
        plain: dict[str, Any] = json.loads(
            json.dumps(document, allow_nan=False, ensure_ascii=False).encode()
        )
    except InputError:
        raise
    except Exception as error:  # For odd tags and escapes, the YAML reader raises all kinds.
        cause = str(error).split("To suppress this check")[0].replace('"<byte string>", ', "")
        cause = re.sub(r' with value ".*\)', "", cause).strip()
        raise InputError(
            f"The spec is not valid {'JSON' if is_json else 'YAML'}: {cause}"
        ) from error
    return plain


def field_errors(errors: Iterable[Mapping[str, Any]]) -> list[dict[str, str]]:
    """Pydantic's errors, each as the field's path and a sentence."""
    return [{"field": _field(error), "detail": _sentence(error)} for error in errors]


def describe_errors(errors: Iterable[Mapping[str, str]]) -> str:
    return "; ".join(f"{each['field']}: {each['detail']}".removeprefix(": ") for each in errors)


def _field(error: Mapping[str, Any]) -> str:
    if error["type"].startswith("union_tag"):
        return "kind"
    # Pydantic also names the branch of a union, such as `list[float]`, which is no key.
    location = error["loc"][bool(error["loc"] and error["loc"][0] in _STUDY_KINDS) :]
    return path_text(part for part in location if not _BRANCH.match(str(part)))


def path_text(keys: Iterable[str | int]) -> str:
    parts = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return "".join(parts).removeprefix(".")


def _sentence(error: Mapping[str, Any]) -> str:
    if error["type"].startswith("union_tag"):
        return f"give one of {', '.join(_STUDY_KINDS)}"
    if error["type"] == "extra_forbidden":
        return "unknown key"
    if error["type"] in ("model_type", "model_attributes_type"):
        return f"give keys and values, as in {{key: value}}, not {json.dumps(error['input'])[:60]}"
    if error["type"] == "string_pattern_mismatch" and not error["input"].isprintable():
        return f"{error['input']!r} holds a control character"
    if error["type"] == "string_type" and isinstance(error["input"], int | float):
        return f"{error['input']} is not text; put it in quotes"
    return str(error["msg"]).removeprefix("Value error, ")


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} is given twice")
    return dict(pairs)


def _yaml(text: bytes) -> Any:
    _refuse_explosions(YAML(typ="safe", pure=True).parse(text))
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _DatesAsText
    return reader.load(text)


def _refuse_explosions(stream: Iterable[Any]) -> None:
    """Count what the aliases would expand to, before anything is built."""
    n_values = 0
    open_nodes: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in stream:
        if isinstance(event, events.CollectionStartEvent):
            open_nodes.append((event.anchor, n_values))
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = n_values - before
        n_values += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(open_nodes) > MAX_DEPTH:
            raise InputError(f"The spec nests deeper than the limit of {MAX_DEPTH} levels.")
        if n_values > MAX_VALUES:
            raise InputError(f"The spec expands past the limit of {MAX_VALUES:,} values.")
