"""A spec on disk, whose paths become ids before it is submitted."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from invarlab.errors import InvarlabError
from invarlab_core.errors import InputError
from invarlab_core.specs.base import Spec
from invarlab_core.specs.collection import CollectionSpec
from invarlab_core.specs.documents import describe_errors, field_errors, parse_spec
from invarlab_core.specs.unit_study import UnitStudySpec

_SOME_UPLOAD = "0" * 64


@dataclass(frozen=True)
class SpecFile:
    document: dict[str, Any]
    meshes: Path | None
    """The folder or zip to upload, unless the spec names a collection that the server has."""
    import_options: dict[str, Any]
    photograph: Path | None

    def with_ids(self, collection: str | None, photograph: str | None) -> dict[str, Any]:
        document = dict(self.document)
        if self.meshes:
            document["collection"] = collection
        if self.photograph:
            stimuli = document["stimuli"]
            background = stimuli["background"] | {"photograph": photograph}
            document["stimuli"] = stimuli | {"background": background}
        return document


def read_spec(path: Path) -> SpecFile:
    """Everything that can be checked without a server is checked here, before any upload."""
    try:
        document = parse_spec(path.read_bytes(), is_json=path.suffix.lower() == ".json")
        spec = _find_paths(document, path.parent)
        _check(UnitStudySpec, spec.with_ids("some-id", _SOME_UPLOAD))
        _check(CollectionSpec, spec.import_options | {"upload": _SOME_UPLOAD}, "collection")
    except InputError as error:
        raise InvarlabError(f"{path}: {error}") from error
    return spec


def _find_paths(document: dict[str, Any], folder: Path) -> SpecFile:
    def existing(text: object, field: str) -> Path:
        if not isinstance(text, str) or not text:
            raise InputError(f"{field}: give a path, as text")
        if not (
            path := folder / (Path.home() / text[2:] if text.startswith("~/") else text)
        ).exists():
            raise InputError(f"{field}: there is no {path} (paths are relative to the spec)")
        return path

    meshes, options, photograph = None, {}, None
    match document.get("collection"):
        case dict(source):
            options = {name: value for name, value in source.items() if name != "path"}
            meshes = existing(source.get("path"), "collection.path")
        case str(source) if not re.fullmatch("builtin:.*|[0-9a-f]{32}", source):
            meshes = existing(source, "collection")
    match document:
        case {"stimuli": {"background": {"photograph": str(source)}}}:
            if not re.fullmatch("[0-9a-f]{64}", source):
                photograph = existing(source, "stimuli.background.photograph")
    return SpecFile(document, meshes, options, photograph)


def _check(model: type[Spec], document: dict[str, Any], *within: str) -> None:
    try:
        model.model_validate(document)
    except ValidationError as error:
        errors = ({**each, "loc": (*within, *each["loc"])} for each in error.errors())
        raise InputError(describe_errors(field_errors(errors))) from error
