"""A spec whose paths become ids before it is submitted."""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from invarlab.attachments import Attachment, Finder, Place
from invarlab.client import Noun
from invarlab.errors import SpecError
from invarlab.jobs import Job
from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_core.specs.collection import CollectionSpec
from invarlab_core.specs.documents import describe_errors, field_errors, parse_spec
from invarlab_core.specs.recording import RecordingSpec
from invarlab_core.specs.studies import STUDY

_IMPORTS: dict[str, TypeAdapter[Any]] = {
    "collections": TypeAdapter(CollectionSpec),
    "recordings": TypeAdapter(RecordingSpec),
}


class _InvalidError(InputError):
    def __init__(self, errors: list[dict[str, str]]) -> None:
        super().__init__(describe_errors(errors))
        self.errors = errors


@dataclass(frozen=True)
class SpecFile:
    document: dict[str, Any]
    attachments: list[Attachment]

    def with_ids(self, ids: Sequence[str]) -> dict[str, Any]:
        document = copy.deepcopy(self.document)
        for attachment, its_id in zip(self.attachments, ids, strict=True):
            *parents, last = attachment.place
            inner: Any = document
            for key in parents:
                inner = inner[key]
            inner[last] = its_id
        return document


def read_spec(path: Path) -> SpecFile:
    """Everything that can be checked without a server is checked here, before any upload."""
    with _as_spec_error(f"{path}: "):
        document = parse_spec(path.read_bytes(), is_json=path.suffix.lower() == ".json")
        return _study(Finder(document, path.parent, " (paths are relative to the spec)"))


def spec_of(noun: Noun, given: Mapping[str, Any]) -> SpecFile:
    """Of any job, from Python's values. Paths are relative to the working folder."""
    with _as_spec_error():
        document = json_of(given)
        finder = Finder(document, Path())
        match noun:
            case "studies" | "dry-runs":
                return _study(finder)
            case "models":
                return SpecFile(document, list(finder.model_files(document, ())))
            case "stimulus-sets":
                return SpecFile(document, list(finder.of_stimulus_set()))
            case "inspections":
                return SpecFile(document, [])
        (found,) = finder.imported(noun, document, ())
        _check_import(found)
        files = [Attachment((key,), "uploads", {"upload": at}) for key, at in found.files.items()]
        return SpecFile(found.options, files)


def json_of(given: Mapping[str, Any]) -> dict[str, Any]:
    with _as_spec_error():
        return parse_spec(json.dumps(dict(given), default=_plain).encode(), is_json=True)


def _plain(value: Any) -> Any:
    if isinstance(value, Job):
        return value.id
    if isinstance(value, PurePath):
        # With a folder, a file without a suffix cannot pass for named weights.
        return str(value) if value.is_absolute() else f"./{value}"
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist") and getattr(value, "ndim", 0) < 2:
        return value.tolist()
    raise InputError(
        f"A spec cannot hold a {type(value).__name__}. Give data to `add_collection` or "
        "`add_recording`, and put what that returns in the spec."
    )


@contextmanager
def _as_spec_error(where: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        fields = error.errors if isinstance(error, _InvalidError) else []
        raise SpecError(f"{where}{error}", fields) from None


def _study(finder: Finder) -> SpecFile:
    spec = SpecFile(finder.document, list(finder.attachments()))
    _check(STUDY, spec.with_ids([content_key(each.place) for each in spec.attachments]))
    for each in spec.attachments:
        if each.noun != "uploads":
            _check_import(each)
    return spec


def _check_import(found: Attachment) -> None:
    stand_ins = {key: content_key(key) for key in found.files}
    _check(_IMPORTS[found.noun], found.options | stand_ins, found.place)


def _check(reader: TypeAdapter[Any], document: dict[str, Any], within: Place = ()) -> None:
    try:
        reader.validate_python(document)
    except ValidationError as error:
        errors = ({**each, "loc": (*within, *each["loc"])} for each in error.errors())
        raise _InvalidError(field_errors(errors)) from error
