"""Lays each label along the axes of the data that it belongs to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from invarlab_analysis.recordings.blocks import GROUP_LABELS
from invarlab_analysis.recordings.files.variables import (
    Array,
    is_cell,
)
from invarlab_analysis.recordings.label_sources import (
    LABEL_OF,
    Source,
    as_text,
)
from invarlab_core.errors import InputError


@dataclass(frozen=True)
class Placed:
    """A label, and the axes of the data that it runs along."""

    text: Array
    axes: tuple[int, ...]


def placed_labels(
    sources: dict[str, Source],
    axes: list[str],
    shape: list[int],
    index: tuple[int, ...],
    in_order: bool,
) -> dict[str, Placed]:
    roles = ["condition" if axis == "pair" else axis for axis in axes]
    labels = {}
    for label, source in sources.items():
        values, start = source.values, 0
        if is_cell(values):
            if not index or list(values.shape) != shape[: len(index)]:
                raise InputError(f"the cells of {source.name!r} do not match those of the data.")
            values, start = values[index], len(index)
        text = as_text(values.squeeze(), label)
        labels[label] = Placed(text, _axes_of(label, source, text.shape, roles, shape, start))
    for at, role in enumerate(roles):
        label = "id" if role == "condition" and in_order else role
        if label in LABEL_OF and label not in labels:
            prefix = "region " if label == "region" else ""
            numbers = [f"{prefix}{number + 1}" for number in range(shape[at])]
            labels[label] = Placed(np.array(numbers, dtype=object), (at,))
    return labels


def _axes_of(
    label: str,
    source: Source,
    own: tuple[int, ...],
    roles: list[str],
    shape: list[int],
    start: int,
) -> tuple[int, ...]:
    """A list runs along its own axis, or else along the one axis that has its length."""
    stack = {*GROUP_LABELS, "rdm"}
    if label in roles:
        allowed = {label} if source.axis in (None, label, "rdm") else set()
    elif source.axis:
        allowed = stack if source.axis == "rdm" else {source.axis}
    elif label not in GROUP_LABELS:
        allowed = {"condition", "identity"} if label == "class" else {"condition"}
    elif "channel" in roles:
        allowed = stack | {"condition", "channel" if label == "region" else "condition"}
    else:
        allowed = stack
    if len(own) > 1:
        if own == tuple(shape[: len(own)]) and "channel" not in roles[: len(own)]:
            return tuple(range(len(own)))
    elif not own:
        if label not in roles or shape[roles.index(label)] == 1:
            return ()
    else:
        fits = [at for at in range(start, len(roles)) if roles[at] in allowed]
        fits = [at for at in fits if shape[at] == own[0]]
        on_channels = fits and roles[fits[0]] == "channel"
        if len({roles[at] for at in fits}) == 1 and (label == "region" or not on_channels):
            return (fits[0],)
    sizes = ", ".join(f"{role} {size}" for role, size in zip(roles, shape, strict=True))
    raise InputError(
        f"{source.name!r} has {' × '.join(map(str, own or [1]))} labels for `{label}`, which fits "
        f"no single axis of the data ({sizes}). Check `axes`, or `ignore` that variable."
    )


def label_frame(
    labels: dict[str, Placed], places: dict[int, Array | int], rows: int
) -> pd.DataFrame:
    """`places` gives each row's position along each axis."""
    columns = {
        label: np.broadcast_to(placed.text[tuple(places[at] for at in placed.axes)], rows)
        for label, placed in labels.items()
    }
    return pd.DataFrame(columns, dtype=object)
