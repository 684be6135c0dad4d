"""Checks what was read, masks what is missing, and cuts it into regions and subjects."""

import hashlib
from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from natsort import natsort_keygen

from invarlab_analysis.recordings.blocks import GROUP_LABELS, Block, Findings, groups
from invarlab_analysis.recordings.dissimilarities import checked_rdm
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
from invarlab_analysis.stats.arrays import Floats
from invarlab_core.errors import InputError
from invarlab_core.levels import level_value
from invarlab_core.specs.recording import RecordingSpec

_natural = natsort_keygen()
_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".npy", ".npz", ".mat", ".h5", ".hdf5", ".nii"}


def make_parts(blocks: list[Block], name: str, spec: RecordingSpec, found: Findings) -> list[Part]:
    """In an order that does not depend on that of the file's rows."""
    labels = _completed(pd.concat([b.labels for b in blocks], ignore_index=True), name, spec)
    ends = np.cumsum([len(block.labels) for block in blocks])
    pieces: dict[tuple[str, ...], list[tuple[Block, list[int]]]] = {}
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
        if label != "class" and (labels[label] == "").any():
            raise InputError(f"some of its `{label}` labels are empty or NaN. Fill them in.")
        # Ids and identities may be letters, whose case matters.
        if label not in ("id", "identity"):
            names = pd.Series(labels[label].unique())
            if (alike := names[names.str.casefold().duplicated(keep=False)]).size:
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
    labels = labels.reindex(columns=[*PATTERN_LABELS, *GROUP_LABELS]).astype(object)
    labels = labels.where(labels.notna() & (labels != ""), None)
    # Exemplar 1 of the cars is not exemplar 1 of the faces.
    if (labels.groupby("identity")["class"].nunique() > 1).any():
        named = zip(labels["class"], labels["identity"], strict=True)
        labels["identity"] = ["/".join(filter(None, pair)) for pair in named]
    if labels["id"].isna().all():
        labels["id"] = list(map(condition_id, labels["identity"], labels["level"]))
    return labels.astype(object)


def _rdm(
    key: tuple[str, ...],
    pieces: list[tuple[Block, list[int]]],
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
    pieces: list[tuple[Block, list[int]]],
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
    patterns = [block.values[row] for block, rows in pieces for row in rows]
    if labels["session"].nunique() > 1:
        runs = zip(labels["session"], labels["run"], strict=True)
        labels["run"] = ["/".join(filter(None, pair)) for pair in runs]

    filled = [row for row, pattern in enumerate(patterns) if np.isfinite(pattern).any()]
    empty = sorted(labels["id"].drop(index=filled))
    found.mask(title, "patterns", "no value in any channel", len(empty), empty)
    if not filled:
        return None
    present = sum(np.isfinite(patterns[row]).astype(np.int64) for row in filled)
    reasons = {
        "no value in any pattern": np.equal(present, 0),
        "NaN or infinite in some patterns": np.greater(present, 0) & np.less(present, len(filled)),
    }
    for reason, masked in reasons.items():
        names = [channels[at] for at in np.flatnonzero(masked)]
        found.mask(title, "channels", reason, len(names), names)
    if not (kept := np.flatnonzero(np.equal(present, len(filled)))).size:
        raise InputError(
            f"every channel of {title} lacks some value. Remove the patterns with gaps."
        )

    def values_of(row: int) -> Floats:
        return np.asarray(patterns[row][kept], dtype=np.float64)

    rows = labels[PATTERN_LABELS].to_numpy().tolist()
    counts = Counter(tuple(rows[row]) for row in filled)
    (*commonest, repeat), most = counts.most_common(1)[0]
    if most > 1 and repeat is not None:
        raise InputError(
            f"{title} has repeat {repeat} of {commonest[0]!r} {most} times. Tell these apart by "
            "`level`, `run`, `subject` or `region`, or remove the copies."
        )
    order = {text: _order(text) for text in {text for row in rows for text in row}}

    def place(row: int) -> tuple[object, ...]:
        own_id, identity, level, _, run, repeat = (order[text] for text in rows[row])
        # Unnumbered repeats go by a hash, which favours no half of a split.
        tie = hashlib.sha256(values_of(row).tobytes()).digest() if most > 1 else b""
        return identity, level, own_id, run, repeat, tie

    filled.sort(key=place)
    labels = labels.iloc[filled][PATTERN_LABELS].reset_index(drop=True)
    if most > 1:
        numbers = labels.groupby([*CONDITION_LABELS, "run"], dropna=False).cumcount() + 1
        labels["repeat"] = numbers.astype(str)
    values = np.empty((len(filled), len(kept)))
    for into, row in zip(values, filled, strict=True):
        into[:] = values_of(row)
    return Responses(key[0], key[1], labels.astype(object), values, [channels[at] for at in kept])
