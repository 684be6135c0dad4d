"""Which variable holds the data and what its axes count, where only one reading fits."""

import math
from collections.abc import Iterator

import numpy as np

from invarlab_analysis.recordings.blocks import GROUP_LABELS
from invarlab_analysis.recordings.files.variables import (
    Array,
    Unread,
    Variables,
    first_filled,
    full_shape,
    is_cell,
)
from invarlab_analysis.recordings.label_sources import LABEL_OF, Source, find_variable, readable
from invarlab_core.errors import InputError
from invarlab_core.specs.recording import RecordingSpec

_UNKNOWN = "?"
NEEDS_LABELS = (
    "Its conditions have no labels. Name them with `conditions`, `labels` or `label_variables`, "
    "or set `conditions: stimulus_order` if they follow the stimuli."
)


def conditions_of_pairs(pairs: int) -> int | None:
    conditions = (1 + math.isqrt(1 + 8 * pairs)) // 2
    return conditions if conditions * (conditions - 1) == 2 * pairs else None


def describe(value: Array | Unread) -> str:
    if isinstance(value, Unread):
        return f"unread, since {value.reason}"
    shape = " × ".join(map(str, full_shape(value))) or "one value"
    return f"{shape}, text" if first_filled(value).dtype.kind == "U" else shape


def listing(variables: Variables) -> str:
    shown = [f"{name[:100]!r} ({describe(value)})" for name, value in [*variables.items()][:30]]
    return ", ".join(shown) or "nothing"


def choose_variable(variables: Variables, spec: RecordingSpec) -> str:
    if spec.variable:
        name = find_variable(spec.variable, variables)
        if (data := first_filled(readable(name, variables))).dtype.kind == "U" or data.size < 2:
            raise InputError(f"{name!r} is no array of numbers. It has {listing(variables)}.")
        return name
    labels = {find_variable(name, variables) for name in spec.label_variables.values()}
    fits = {
        name: value
        for name, value in variables.items()
        if name not in labels and _could_be_data(name, variables)
    }
    if len(fits) == 1:
        return next(iter(fits))
    if fits:
        raise InputError(f"set `variable` to the one that holds the data: {listing(fits)}.")
    raise InputError(f"it holds no responses or RDMs, only {listing(variables)}.")


def _could_be_data(name: str, variables: Variables) -> bool:
    value, (parent, _, last) = variables[name], name.rpartition(".")
    if isinstance(value, Unread) or first_filled(value).dtype.kind == "U" or not value.size:
        return False
    # The MATLAB RSA toolbox keeps a colour beside each RDM.
    is_colour = last == "color" and f"{parent}.RDM" in variables
    if is_colour or parent.endswith("descriptors") or last.lower() in LABEL_OF:
        return False
    shape = [size for size in full_shape(value) if size > 1]
    return len(shape) > 1 or (len(shape) == 1 and conditions_of_pairs(shape[0]) is not None)


def choose_axes(name: str, data: Array, sources: dict[str, Source], has_order: bool) -> list[str]:
    """For an array without axes of size 1."""
    shape, outer = full_shape(data), data.ndim if is_cell(data) else 0
    conditions = sources.get("id") or sources.get("identity")
    count = first_filled(conditions.values).size if conditions else None
    readings = [
        _with_other_axes(core, shape, sources)
        for core, size in _cores(name, first_filled(data), outer)
        if count in (None, size)
    ]
    # Responses with more axes than two can be laid out in more ways than are tried here.
    is_open = len(shape) > outer + 2 and any("channel" in reading for reading in readings)
    if len(readings) == 1 and _UNKNOWN not in readings[0] and not is_open:
        return readings[0]
    choices = " or ".join(f"[{', '.join(reading)}]" for reading in readings)
    advice = (
        f"it could be {choices}" + ", with ? for region, subject or session" * (_UNKNOWN in choices)
        if choices
        else "choose from region, subject, session, run, repeat, condition, identity, level, "
        "channel and pair" + (f". Its labels are for {count} conditions" if count else "")
    )
    also = "" if conditions or has_order else f" {NEEDS_LABELS}"
    raise InputError(f"set `axes` for {name!r} ({describe(data)}): {advice}.{also}")


def _cores(name: str, inner: Array, outer: int) -> Iterator[tuple[dict[int, str], int]]:
    """Each way to place the conditions among the axes, with their number."""
    shape, last = inner.shape, inner.ndim - 1
    squares = [
        ({outer + at: "condition", outer + at + 1: "condition"}, shape[at], _symmetric(inner, at))
        for at in sorted({0, last - 1} if last else ())
        if shape[at] == shape[at + 1]
    ]
    if name == "measurements" and inner.ndim == 2:  # rsatoolbox's names fix the axes.
        yield {outer: "condition", outer + 1: "channel"}, shape[0]
    elif name == "dissimilarities" and (count := conditions_of_pairs(shape[last])) and not squares:
        yield {outer + last: "pair"}, count
    elif any(symmetric for *_, symmetric in squares):
        yield from ((core, size) for core, size, symmetric in squares if symmetric)
    else:
        yield from ((core, size) for core, size, _ in squares)
        for at in sorted({0, last}):
            if count := conditions_of_pairs(shape[at]):
                yield {outer + at: "pair"}, count
        if last:
            yield {outer + last - 1: "condition", outer + last: "channel"}, shape[last - 1]
            yield {outer + last - 1: "channel", outer + last: "condition"}, shape[last]


def _symmetric(array: Array, axis: int) -> bool:
    first = np.moveaxis(array, (axis, axis + 1), (-2, -1))[(0,) * (array.ndim - 2)]
    return bool(np.allclose(first, first.T, atol=0, rtol=1e-4, equal_nan=True))


def _with_other_axes(
    core: dict[int, str], shape: tuple[int, ...], sources: dict[str, Source]
) -> list[str]:
    """An axis is known by labels that have its length, and no other axis's."""
    others = tuple(size for at, size in enumerate(shape) if at not in core)
    shapes = {
        label: source.values.squeeze().shape
        for label, source in sources.items()
        if label in GROUP_LABELS and source.axis not in ("condition", "channel")
    }
    axes = []
    for at, size in enumerate(shape):
        fits = [label for label in shapes if shapes[label] == (size,) and others.count(size) == 1]
        if at in core or len(fits) == 1:
            axes.append(core.get(at) or fits[0])
        else:
            is_stack = others in shapes.values() and "channel" not in core.values()
            axes.append("rdm" if is_stack else _UNKNOWN)
    return axes
