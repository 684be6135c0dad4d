"""provenance.json: all that determined a study's numbers."""

import platform
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any

from invarlab_core import versions
from invarlab_core.db.schema import Json
from invarlab_core.specs.documents import path_text

# Those of the worker. Each network has the library that ran it.
LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "pandas", "matplotlib", "h5py", "nibabel")
_OF_COLLECTION = ("fingerprint", "source", "content", "n_images", "classes", "conversions")
_OF_RECORDING = ("name", "role", "kind", "simulated", "source")


def record_of(summary: Json) -> Json:
    collection, spec = summary["collection"], summary["resolved_spec"]
    inputs = {
        "collection": collection and {key: collection[key] for key in _OF_COLLECTION},
        "stimuli": summary.get("stimuli"),
        "recordings": [
            {key: recording[key] for key in _OF_RECORDING}
            for recording in summary.get("recordings", [])
        ],
    }
    record = {
        "spec": spec,
        "inputs": inputs,
        "networks": summary["networks"],
        "failures": summary.get("failures", []),
        "seeds": dict(_seeds({"spec": spec, "inputs": inputs})),
        "versions": {"invarlab": summary["invarlab_version"], **_versions()},
    }
    if variants := summary.get("variants"):
        record["variants"] = [
            {"labels": each["labels"], "folder": each["folder"]} for each in variants
        ]
    return record


@cache
def _versions() -> Json:
    algorithms = {
        name.lower(): value
        for name, value in vars(versions).items()
        if name.isupper() and isinstance(value, int)
    }
    return {
        "algorithms": algorithms,
        "libraries": {name: version(name) for name in LIBRARIES},
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }


def _seeds(value: Any, place: tuple[str | int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """By their place in the record. Trained weights do not use theirs."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if key.rpartition(".")[2] == "seed" or (
                key == "seeds" and value["weights"] == "random"
            ):
                yield path_text((*place, key)), inner
            else:
                yield from _seeds(inner, (*place, key))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from _seeds(inner, (*place, at))
