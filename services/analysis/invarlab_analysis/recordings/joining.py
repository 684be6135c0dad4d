"""Joins recordings to stimuli by name, and pools several recordings."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from invarlab_analysis.recordings.name_index import NameIndex, did_you_mean, some
from invarlab_analysis.recordings.recording import (
    CONDITION_LABELS,
    Part,
    Rdm,
    Recording,
    condition_id,
    part_title,
)
from invarlab_core.errors import InputError
from invarlab_core.levels import level_text

Condition = tuple[str | None, str | None, str | None, str | None]
"""A row of `CONDITION_LABELS`."""


def join_to_stimuli(recording: Recording, manifest: pd.DataFrame) -> Recording:
    """The recording with the manifest's id, identity, level and class in its labels. Every part
    must cover the stimuli exactly. Repeated images of a condition go by the id of the first."""
    stimuli = _Stimuli(manifest)
    parts = []
    for part in recording.parts:
        try:
            parts.append(_joined(part, stimuli, recording.in_stimulus_order))
        except InputError as error:
            raise InputError(f"{recording.name}, {_title(part)}: {error}", "recordings") from error
    return replace(recording, parts=parts, in_stimulus_order=False)


def combine(recordings: Iterable[Recording]) -> list[Part]:
    sources: dict[str, str] = {}
    parts = []
    for recording in recordings:
        for part in recording.parts:
            if (title := _title(part)) in sources:
                raise InputError(
                    f"Both {sources[title]} and {recording.name} hold {title}. Give each file its "
                    "own `region`, `subject` or, for RDMs, `session`, or list it once.",
                    "recordings",
                )
            sources[title] = recording.name
            parts.append(part)
    return parts


def _title(part: Part) -> str:
    return part_title(part.region, part.subject, part.session if isinstance(part, Rdm) else None)


def _column(frame: pd.DataFrame, name: str) -> list[str | None]:
    spell = level_text if name == "level" else str
    cells = frame[name].tolist() if name in frame else [None] * len(frame)
    return [None if pd.isna(cell) or cell == "" else spell(str(cell)) for cell in cells]


def _conditions(frame: pd.DataFrame) -> list[Condition]:
    return list(zip(*(_column(frame, name) for name in CONDITION_LABELS), strict=True))


def first_of_repeats(manifest: pd.DataFrame) -> list[int]:
    """For each image, the row of the first that it repeats, or its own.

    Two photographs of one thing are two stimuli, unless the manifest calls them repeats.
    """
    rows, repeats = _conditions(manifest), _column(manifest, "repeat")
    firsts: dict[tuple[str | None, ...], int] = {}
    seen: dict[tuple[str | None, ...], int] = {}
    for at, (row, repeat) in enumerate(zip(rows, repeats, strict=True)):
        if repeat is not None and (other := seen.setdefault((*row[1:], repeat), at)) != at:
            raise InputError(
                f"The images {rows[other][0]!r} and {row[0]!r} have the same identity, level and "
                "repeat. Name the manifest's column that tells them apart `level`, or leave out "
                "`repeat`.",
                "stimuli",
            )
    return [
        at if repeat is None else firsts.setdefault(row[1:], at)
        for at, (row, repeat) in enumerate(zip(rows, repeats, strict=True))
    ]


class _Stimuli:
    def __init__(self, manifest: pd.DataFrame) -> None:
        self.rows = _conditions(manifest)
        self.ids = [str(row[0]) for row in self.rows]
        self.names = [condition_id(str(identity), level) for _, identity, level, _ in self.rows]
        firsts: dict[tuple[str | None, ...], int] = {}
        self.first_of_condition = [firsts.setdefault(r[1:], at) for at, r in enumerate(self.rows)]
        self.first_of_repeats = first_of_repeats(manifest)
        files = _column(manifest, "file")
        self.by_id = NameIndex((name, at) for at, name in enumerate(self.ids))
        self.by_file = NameIndex((name, at) for at, name in enumerate(files) if name)
        self.by_identity = NameIndex(
            (_classed(identity, its_class), at)
            for at, (_, identity, _, its_class) in enumerate(self.rows)
        )

    def with_id(self, label: Condition) -> set[int]:
        name = label[0] or ""
        return self.by_id.rows(name) or self.by_file.rows(name)

    def with_identity(self, label: Condition) -> set[int]:
        _, identity, level, its_class = label
        find = self.by_identity.rows
        rows = find(_classed(identity, its_class)) or find(str(identity))
        return {row for row in rows if level is None or self.rows[row][2] == level}


def _classed(identity: str | None, its_class: str | None) -> str:
    return f"{its_class}/{identity}" if its_class else str(identity)


def _joined(part: Part, stimuli: _Stimuli, in_order: bool) -> Part:
    labels = _conditions(part.labels)
    rows = _by_position(labels, stimuli) if in_order else _by_name(labels, stimuli)
    if isinstance(part, Rdm) and len(set(rows)) < len(rows):
        twice = stimuli.names[Counter(rows).most_common(1)[0][0]]
        raise InputError(f"the RDM has several rows for {twice!r}. Give one for each condition.")
    filled = {
        name: [stimuli.rows[row][at] or label[at] for row, label in zip(rows, labels, strict=True)]
        for at, name in enumerate(CONDITION_LABELS)
    }
    columns = pd.DataFrame(filled, index=part.labels.index, dtype=object)
    return replace(part, labels=part.labels.assign(**{name: columns[name] for name in filled}))


def _by_position(labels: list[Condition], stimuli: _Stimuli) -> list[int]:
    """The ids of such data count its conditions from 1."""
    places = [int(label[0]) - 1 if label[0] else at for at, label in enumerate(labels)]
    distinct = list(dict.fromkeys(stimuli.first_of_repeats))
    for rows in (distinct, stimuli.first_of_repeats):
        if set(places) == set(range(len(rows))):
            return [rows[place] for place in places]
    raise InputError(
        f"it has {len(set(places))} conditions and the stimuli have {len(distinct)}, so it cannot "
        "follow their order. List its `conditions`."
    )


def _by_name(labels: list[Condition], stimuli: _Stimuli) -> list[int]:
    distinct = list(dict.fromkeys(labels))
    # Beside an identity, an id may be a lab's own number for the condition or the trial.
    by_id = any(label[1] is None for label in distinct) or all(
        label[0] != condition_id(str(label[1]), label[2]) and stimuli.with_id(label)
        for label in distinct
    )
    if by_id:
        find, first, known = stimuli.with_id, stimuli.first_of_repeats, stimuli.ids
        names = {label: str(label[0]) for label in distinct}
    else:
        find, first, known = stimuli.with_identity, stimuli.first_of_condition, stimuli.names
        names = {label: condition_id(str(label[1]), label[2]) for label in distinct}

    found = {label: find(label) for label in distinct}
    joined: dict[Condition, int] = {}
    claimed: dict[int, str] = {}
    for label, rows in found.items():
        if len(choices := sorted({first[row] for row in rows})) > 1:
            raise InputError(
                f"{names[label]!r} could be any of {some(stimuli.ids[row] for row in choices)}. "
                "Label it with one of these ids."
            )
        if rows:
            joined[label] = choices[0]
            if (other := claimed.setdefault(min(rows), names[label])) != names[label]:
                raise InputError(
                    f"{other!r} and {names[label]!r} both name {known[choices[0]]!r}. "
                    "Spell each condition in one way."
                )
            if by_id and label[1]:
                _require_agreement(label, rows, stimuli)
    extra = list(dict.fromkeys(names[label] for label in distinct if label not in joined))
    _require_cover(extra, [known[row] for row in sorted(set(first) - set(joined.values()))], known)
    return [joined[label] for label in labels]


def _require_agreement(label: Condition, rows: set[int], stimuli: _Stimuli) -> None:
    """An identity may be news only about an image that has none but its file's name."""
    its_id, identity, level, _ = stimuli.rows[min(rows)]
    is_bare = level is None and f"/{its_id}".endswith(f"/{identity}")
    named = stimuli.with_identity(label)
    if not rows & named and (named or not is_bare):
        raise InputError(
            f"{label[0]!r} is {condition_id(str(label[1]), label[2])!r} here, and "
            f"{stimuli.names[min(rows)]!r} in the stimuli. Correct one, or leave out the ids."
        )


def _require_cover(extra: list[str], missing: list[str], known: list[str]) -> None:
    faults = []
    if extra:
        hint = did_you_mean(extra[0], missing or known)
        faults.append(f"no stimulus is named {some(extra)}.{hint}")
    if missing:
        faults.append(f"{'It' if extra else 'it'} has no data for {some(missing)}.")
    if faults:
        raise InputError(f"{' '.join(faults)} It must have the same conditions as the stimuli.")
