"""Checks what was read, masks what is missing, and cuts it into regions and subjects."""

import hashlib
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import compress
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsort_keygen

from invarlab_analysis.recordings.blocks import GROUP_LABELS, Block, Findings, groups
from invarlab_analysis.recordings.dissimilarities import checked_rdm
from invarlab_analysis.recordings.files.variables import Array
from invarlab_analysis.recordings.name_index import some
from invarlab_analysis.recordings.readings import NEEDS_LABELS
from invarlab_analysis.recordings.recording import (
    CONDITION_LABELS,
    PATTERN_LABELS,
    Part,
    Rdm,
    Responses,
    condition_id,
    part_title,
)
from invarlab_analysis.stats.arrays import Indices, Mask
from invarlab_core.errors import InputError
from invarlab_core.levels import level_value
from invarlab_core.specs.recording import RecordingSpec

_natural = natsort_keygen()
_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".npy", ".npz", ".mat", ".h5", ".hdf5", ".nii"}


def make_parts(blocks: list[Block], name: str, spec: RecordingSpec, found: Findings) -> list[Part]:
    """In an order that does not depend on that of the file's rows."""
    labels = _completed(pd.concat([b.labels for b in blocks], ignore_index=True), name, spec)
    ends = np.cumsum([len(block.labels) for block in blocks])
    pieces: dict[tuple[str, ...], list[tuple[Block, Indices]]] = {}
    for block, end in zip(blocks, ends, strict=True):
        block = replace(block, labels=labels.iloc[end - len(block.labels) : end])
        by = GROUP_LABELS if block.channels is None else GROUP_LABELS[:2]
        for key, rows in groups(block.labels, by).items():
            pieces.setdefault(key, []).append((block, rows))
    parts: list[Part | None] = []
    for key in sorted(pieces, key=lambda key: [_order(name) for name in key]):
        make = _rdm if pieces[key][0][0].channels is None else _responses
        parts.append(make(key, pieces[key], spec, found))
    if not any(parts):
        raise InputError("all of its values are missing.")
    return [part for part in parts if part]


def _order(text: str | None) -> tuple[object, ...]:
    value = level_value(text or "")
    return (1, _natural(value), value) if isinstance(value, str) else (0, value, text)


def _completed(labels: pd.DataFrame, name: str, spec: RecordingSpec) -> pd.DataFrame:
    if "id" not in labels and "identity" not in labels:
        raise InputError(NEEDS_LABELS)
    for label in labels.columns:
        names = pd.Series(labels[label].unique())
        if label != "class" and (names == "").any():
            raise InputError(f"some of its `{label}` labels are empty or NaN. Fill them in.")
        # Ids and identities may be letters, whose case matters.
        alike = names[names.str.casefold().duplicated(keep=False)]
        if alike.size and label not in ("id", "identity"):
            raise InputError(
                f"its `{label}` labels {some(alike)} differ only in case. Spell each one way."
            )
    for label in GROUP_LABELS:
        if (given := getattr(spec, label)) is not None:
            if label in labels and labels[label].nunique() > 1:
                raise InputError(f"it names several {label}s itself. Leave out `{label}`.")
            labels[label] = given
    if "region" not in labels:
        # Files of one subject each are pooled, so their names must not tell their regions apart.
        is_one_subject = "subject" in labels and labels["subject"].nunique() == 1
        file = PurePosixPath(name.removesuffix(".gz"))
        stem = file.stem if file.suffix.lower() in _SUFFIXES else name
        labels["region"] = "brain" if is_one_subject else stem
    labels = labels.astype(object)
    if "class" in labels:
        labels["class"] = labels["class"].where(labels["class"] != "", None)
    absent = [label for label in (*PATTERN_LABELS, *GROUP_LABELS) if label not in labels]
    labels = labels.assign(**dict.fromkeys(absent))
    # Exemplar 1 of the cars is not exemplar 1 of the faces.
    if (labels.groupby("identity")["class"].nunique() > 1).any():
        named = zip(labels["class"], labels["identity"], strict=True)
        labels["identity"] = ["/".join(filter(None, pair)) for pair in named]
    if labels["id"].isna().all():
        shown = labels["identity"].tolist(), labels["level"].tolist()
        labels["id"] = pd.Series(list(map(cache(condition_id), *shown)), dtype=object)
    return labels.astype(object)


def _rdm(
    key: tuple[str, ...],
    pieces: list[tuple[Block, Indices]],
    spec: RecordingSpec,
    found: Findings,
) -> Rdm | None:
    (block, rows), title = pieces[0], part_title(*key)
    if len(pieces) > 1 or len(rows) < len(block.labels):
        raise InputError(
            f"there is not one whole RDM for {title}. Say in `axes` or `label_variables` which "
            "region, subject and session each belongs to."
        )
    labels = block.labels[CONDITION_LABELS].reset_index(drop=True)
    if (repeated := labels["id"].duplicated()).any():
        raise InputError(f"the RDM of {title} has {labels['id'][repeated].iloc[0]!r} twice.")
    matrix = checked_rdm(block.values, labels["id"].tolist(), title, spec.similarity, found)
    return None if matrix is None else Rdm(key[0], key[1], key[2], labels, matrix, spec.measure)


def _responses(
    key: tuple[str, ...],
    pieces: list[tuple[Block, Indices]],
    spec: RecordingSpec,
    found: Findings,
) -> Responses | None:
    title, channels = part_title(*key), pieces[0][0].channels or []
    if spec.session or spec.measure or spec.similarity:
        raise InputError(
            "it holds responses, and `session`, `measure` and `similarity` are for RDMs."
        )
    if any(block.channels != channels for block, _ in pieces):
        raise InputError(f"the patterns of {title} differ in their channels. Check `axes`.")
    labels = pd.concat([block.labels.iloc[rows] for block, rows in pieces], ignore_index=True)
    if labels["session"].nunique() > 1:
        runs = zip(labels["session"], labels["run"], strict=True)
        labels["run"] = ["/".join(filter(None, pair)) for pair in runs]
    values, rows = pieces[0][0].values, pieces[0][1]
    if len(pieces) > 1:
        values = np.concatenate([block.values[rows] for block, rows in pieces])
        rows = np.arange(len(values))

    filled, kept = _filled_and_kept(np.isfinite(values[rows]), labels["id"], channels, title, found)
    if not filled.any():
        return None
    labels, rows = labels.loc[filled, PATTERN_LABELS], rows[filled]

    def patterns(rows: Indices) -> Array:
        chosen = values[rows] if kept.all() else values[np.ix_(rows, kept)]
        return np.ascontiguousarray(chosen, np.result_type(chosen, np.float32))

    keys = [_ranks(labels[name]) for name in ("repeat", "run", "id", "level", "identity")]
    if has_copies := _has_unnumbered_repeats(labels, title):
        # They go by a hash, which favours no half of a split.
        digests = [
            hashlib.sha256(pattern.astype(np.float64)).digest() for pattern in patterns(rows)
        ]
        keys.insert(0, np.array(digests))
    order = np.lexsort(keys)
    labels = labels.iloc[order].reset_index(drop=True)
    if has_copies:
        numbers = labels.groupby([*CONDITION_LABELS, "run"], dropna=False).cumcount() + 1
        labels["repeat"] = numbers.astype(str)
    names = list(compress(channels, kept))
    return Responses(key[0], key[1], labels.astype(object), patterns(rows[order]), names)


def _filled_and_kept(
    finite: Mask, ids: pd.Series, channels: list[str], title: str, found: Findings
) -> tuple[Mask, Mask]:
    """The patterns that have some value, and the channels that all of those have."""
    filled: Any = finite.any(axis=1)
    empty = sorted(ids[~filled])
    found.mask(title, "patterns", "no value in any channel", len(empty), empty)
    present, kept = np.asarray(finite.any(axis=0)), np.asarray(finite[filled].all(axis=0))
    reasons = {
        "no value in any pattern": ~present & ~kept,
        "NaN or infinite in some patterns": present & ~kept,
    }
    for reason, masked in reasons.items():
        found.mask(title, "channels", reason, int(masked.sum()), list(compress(channels, masked)))
    if not kept.any():
        raise InputError(
            f"every channel of {title} lacks some value. Remove the patterns with gaps."
        )
    return filled, kept


def _has_unnumbered_repeats(labels: pd.DataFrame, title: str) -> bool:
    copies = labels[labels.duplicated(keep=False)].itertuples(index=False, name=None)
    for (its_id, *_, repeat), count in Counter(copies).most_common(1):
        if repeat is None:
            return True
        raise InputError(
            f"{title} has repeat {repeat} of {its_id!r} {count} times. Tell these apart by "
            "`level`, `run`, `subject` or `region`, or remove the copies."
        )
    return False


def _ranks(labels: pd.Series) -> Any:
    codes, texts = pd.factorize(labels.fillna(""))
    return np.argsort(sorted(range(len(texts)), key=lambda at: _order(texts[at])))[codes]
