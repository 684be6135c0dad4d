"""Running a study again from its bundle."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from invarlab.client import Client, Json
from invarlab.display import Display
from invarlab.errors import SpecError
from invarlab.importing import imported

FORMAT = 1

_NOUNS = ("collections", "stimulus-sets", "recordings")
_OF_NETWORK = {
    "weights_hash": "weights",
    "backend": "back end",
    "library_version": "library",
    "engine_version": "engine",
    "device_name": "device",
    "precision": "precision",
}


@dataclass(frozen=True)
class Bundle:
    path: Path
    contents: Json
    spec: Json
    facts: dict[str, str]
    """Of the first run."""

    def with_ids(self, client: Client, display: Display) -> Json:
        """The spec, once this installation has every input, under ids of its own."""
        with _opened(self.path) as archive:
            for upload_id in self.contents["uploads"]:
                display.show(f"Uploading {upload_id[:12]} from {self.path.name}")
                with archive.open(f"uploads/{upload_id}") as file:
                    if client.upload(file, display.advance) != upload_id:
                        raise SpecError(f"{self.path}: uploads/{upload_id} has been changed.")
        ids: dict[str, str] = {}
        for job in self.contents["imports"]:
            status = imported(client, job["noun"], _renamed(job["spec"], ids), display)
            ids[job["id"]] = status["id"]
        spec: Json = _renamed(self.spec, ids)
        return spec

    def differences(self, now: Json) -> list[str]:
        """From the first run's provenance, in what can change a number."""
        before, after = self.facts, _facts(now)
        return [
            f"{name}: {after.get(name, 'none')} here, {before.get(name, 'none')} in the bundle"
            for name in before | after
            if before.get(name) != after.get(name)
        ]


def read_bundle(path: Path) -> Bundle:
    with _opened(path) as archive:
        contents, spec, provenance = (
            json.loads(archive.read(f"{name}.json")) for name in ("bundle", "spec", "provenance")
        )
        if contents["format"] != FORMAT:
            raise SpecError(f"{path} has format {contents['format']}; this release reads {FORMAT}.")
        # A noun becomes the address of a request that carries the user's key.
        if any(job["noun"] not in _NOUNS for job in contents["imports"]):
            raise SpecError(f"{path}: bundle.json may import only {', '.join(_NOUNS)}.")
        facts = _facts(provenance)
    return Bundle(path, contents, spec, facts)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, KeyError, json.JSONDecodeError) as error:
        raise SpecError(
            f"{path} is not a whole bundle, as `invarlab bundle` writes it: {error.args[0]}"
        ) from error


def _renamed(value: Any, ids: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _renamed(each, ids) for key, each in value.items()}
    if isinstance(value, list):
        return [_renamed(each, ids) for each in value]
    return ids.get(value, value) if isinstance(value, str) else value


def _facts(provenance: Json) -> dict[str, str]:
    versions, collection = provenance["versions"], provenance["inputs"]["collection"]
    found: dict[str, set[object]] = {"invarlab": {versions["invarlab"]}}
    found |= {f"{name} algorithm": {each} for name, each in versions["algorithms"].items()}
    found |= {name: {each} for name, each in versions["libraries"].items()}
    found["collection"] = {collection and collection["fingerprint"][:12]}
    for network in provenance["networks"]:
        for key, words in _OF_NETWORK.items():
            value = network[key][:12] if key == "weights_hash" else network[key]
            found.setdefault(f"{network['model']}, {words}", set()).add(value)
    return {name: " and ".join(sorted(map(str, values))) for name, values in found.items()}
