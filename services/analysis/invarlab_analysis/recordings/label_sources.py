"""Where the labels of an array come from: its file, the spec, or a table."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from invarlab_analysis.recordings.blocks import GROUP_LABELS, Findings
from invarlab_analysis.recordings.files.variables import Array, Unread, Variables, is_cell
from invarlab_analysis.recordings.name_index import did_you_mean, some
from invarlab_core.errors import InputError
from invarlab_core.levels import level_text
from invarlab_core.specs.recording import RecordingSpec

# With the names that Net2Brain and rsatoolbox use.
_KNOWN_AS = {
    "id": ["ids", "stimuli_name", "conds", "conditions"],
    "identity": ["identities"],
    "level": ["levels"],
    "class": ["classes"],
    "run": ["runs"],
    "repeat": ["repeats"],
    "region": ["regions", "roi"],
    "subject": ["subjects", "subj"],
    "session": ["sessions", "sess"],
}
LABEL_OF = {name: label for label, names in _KNOWN_AS.items() for name in (label, *names)}
_DESCRIBES = {
    "descriptors": None,
    "obs_descriptors": "condition",
    "pattern_descriptors": "condition",
    "channel_descriptors": "channel",
    "rdm_descriptors": "rdm",
}
# How the MATLAB RSA toolbox names its RDMs.
_RDM_NAME = re.compile(r"(?P<region>[^|]+)\|(?P<subject>[^|]+)(\|\s*Session:?(?P<session>[^|]+))?")


@dataclass(frozen=True)
class Source:
    name: str
    values: Array
    axis: str | None = None
    """The axis that it runs along, where that is known."""


def find_variable(name: str, variables: Variables) -> str:
    """Its full name, given that or its last part."""
    fits = [name] if name in variables else [v for v in variables if v.endswith(f".{name}")]
    if len(fits) != 1:
        hint = "" if fits else did_you_mean(name, list(variables))
        raise InputError(f"{name!r} must be one of {some(fits or variables, 30)}.{hint}")
    return fits[0]


def readable(name: str, variables: Variables) -> Array:
    if isinstance(value := variables[name], Unread):
        raise InputError(f"{name!r} cannot be read, since {value.reason}.")
    return value


def as_text(values: Array, label: str) -> Array:
    def spell(value: str | float) -> str:
        if isinstance(value, float):
            # By way of its own type, so that 22.7 in single precision stays 22.7.
            return level_text(str(values.dtype.type(value))) if np.isfinite(value) else ""
        text = unicodedata.normalize("NFC", str(value).strip())
        return level_text(text) if label == "level" else text

    return np.array(list(map(spell, values.ravel().tolist())), dtype=object).reshape(values.shape)


def label_sources(
    variable: str, variables: Variables, spec: RecordingSpec, found: Findings
) -> dict[str, Source]:
    """By label. Under `name` are RDMs' names that say only which is which."""
    chosen = {label: find_variable(name, variables) for label, name in spec.label_variables.items()}
    sources: dict[str, Source] = {}
    home = variable.rpartition(".")[0]
    for name, value in variables.items():
        parent, _, last = name.rpartition(".")
        if name in (variable, *chosen.values()) or parent not in ("", home, *_DESCRIBES):
            continue
        is_rdm_name = last == "name" and (parent == "rdm_descriptors" or parent == home != "")
        label = "name" if is_rdm_name else LABEL_OF.get(last.lower())
        if label is None or label in chosen or isinstance(value, Unread) or not value.size:
            continue
        if value.size > 1 or label in (*GROUP_LABELS, "name"):
            add_source(sources, label, Source(name, value, _DESCRIBES.get(parent)))
    for label, name in chosen.items():
        axis = _DESCRIBES.get(name.rpartition(".")[0])
        sources[label] = Source(name, readable(name, variables), axis)
    if "name" in sources and not sources.keys() & {*GROUP_LABELS}:
        sources |= _parsed(sources.pop("name"))
    found.used |= {label: source.name for label, source in sources.items()}

    listed = {"identity": "identities", "level": "levels", "region": "regions"}
    for label, key in (listed | {"subject": "subjects", "id": "conditions"}).items():
        if isinstance(names := getattr(spec, key), list):
            axis = "condition" if label == "id" else label
            add_source(sources, label, Source(key, np.array(names), axis))
    return sources


def add_source(sources: dict[str, Source], label: str, source: Source) -> None:
    if label in sources:
        raise InputError(
            f"both {sources[label].name!r} and {source.name!r} give its `{label}`. Leave one out, "
            "or list the variable in `ignore`."
        )
    sources[label] = source


def add_table(sources: dict[str, Source], table: pd.DataFrame) -> None:
    """By id where both have one, and otherwise row by row."""
    if "id" in sources and "id" in table and not is_cell(sources["id"].values):
        table = rows_by_id(table, as_text(sources["id"].values.ravel(), "id").tolist())
    for label in table.columns:
        add_source(sources, label, Source("labels", np.array(table[label].tolist()), "condition"))


def rows_by_id(table: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
    """The other columns of a table of labels, for each of these ids."""
    if "id" not in table or table["id"].duplicated().any():
        raise InputError("it has ids, so its `labels` need an `id` column with each id once.")
    if unmatched := sorted(set(ids) ^ set(table["id"])):
        raise InputError(f"only one of it and its `labels` has {some(unmatched)}.")
    return table.set_index("id").loc[ids].reset_index(drop=True)


def _parsed(names: Source) -> dict[str, Source]:
    texts = [] if is_cell(names.values) else as_text(names.values, "name").ravel().tolist()
    matches = [_RDM_NAME.fullmatch(text) for text in texts]
    if not any(matches) or any(t and not m for t, m in zip(texts, matches, strict=True)):
        return {"name": names}
    parts = {
        label: [m.groupdict("")[label] if m else "" for m in matches] for label in GROUP_LABELS
    }
    return {
        label: Source(names.name, np.array(each).reshape(names.values.shape), names.axis)
        for label, each in parts.items()
        if any(each)
    }
