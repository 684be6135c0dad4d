"""From an array with named axes, and its labels, to patterns or RDMs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from invarlab_analysis.recordings.blocks import GROUP_LABELS, Block, Findings
from invarlab_analysis.recordings.files.variables import (
    ENTRY_COST,
    Array,
    Budget,
    Unread,
    Variables,
    full_shape,
    is_cell,
)
from invarlab_analysis.recordings.label_axes import Placed, label_frame, placed_labels
from invarlab_analysis.recordings.label_sources import (
    Source,
    add_table,
    find_variable,
    label_sources,
    readable,
)
from invarlab_analysis.recordings.readings import (
    NEEDS_LABELS,
    choose_axes,
    choose_variable,
    conditions_of_pairs,
    describe,
    listing,
)
from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.recording import RecordingSpec


def array_blocks(
    variables: Variables,
    spec: RecordingSpec,
    table: pd.DataFrame | None,
    limits: Limits,
    found: Findings,
) -> list[Block]:
    ignored = {find_variable(name, variables) for name in spec.ignore}
    kept = {name: value for name, value in variables.items() if name not in ignored}
    name = found.used["data"] = choose_variable(kept, spec)
    data, sources = readable(name, kept), label_sources(name, kept, spec, found)
    if table is not None:
        add_table(sources, table)
    in_order = spec.conditions == "stimulus_order"
    if in_order and (own := sources.get("id") or sources.get("identity")):
        raise InputError(
            f"{own.name!r} labels its conditions. Leave out `conditions`, or `ignore` that."
        )
    if not spec.axes or len(spec.axes) != len(full_shape(data)):
        data = data.squeeze()
    axes = found.axes = list(spec.axes or choose_axes(name, data, sources, in_order))
    if len(axes) != len(full_shape(data)):
        raise InputError(f"`axes` has {len(axes)} names, but {name!r} is {describe(data)}.")
    _settle_labels(sources, axes, in_order, kept, found)
    for other, value in variables.items():
        if other not in found.used.values():
            found.ignored[other] = describe(value) if isinstance(value, Unread) else "not needed"

    blocks: list[Block] = []
    budget, outer = Budget(limits), data.shape if is_cell(data) else ()
    for index in np.ndindex(outer):
        item = data[index] if outer else data
        where = (
            f"cell {', '.join(str(at + 1) for at in index)} of {name!r}" if outer else repr(name)
        )
        if not item.size:
            found.mask(where, "cells of the array", "empty", 1, [])
            continue
        if len(outer) + item.ndim != len(axes) or {"channel", "pair"} & {*axes[: len(outer)]}:
            raise InputError(f"{where} is {describe(item)}, which does not fit `axes`.")
        shape = [*outer, *item.shape]
        if "pair" in axes:
            if (count := conditions_of_pairs(pairs := shape[axes.index("pair")])) is None:
                raise InputError(f"{where} has {pairs} pairs, which no number of conditions gives.")
            shape[axes.index("pair")] = count
        budget.spend([item.size, 1 + ("pair" in axes)])
        labels = placed_labels(sources, axes, shape, index, in_order)
        cut = _patterns if "channel" in axes else _rdms
        blocks += cut(item, axes[len(outer) :], index, labels, budget)
    return blocks


def _settle_labels(
    sources: dict[str, Source],
    axes: list[str],
    in_order: bool,
    variables: Variables,
    found: Findings,
) -> None:
    stack = [axis for axis in axes if axis in GROUP_LABELS]
    found.used.pop("name", None)
    if (names := sources.pop("name", None)) and len(stack) == 1 and stack[0] not in sources:
        sources[stack[0]], found.used[stack[0]] = names, names.name
    for axis, key in {"identity": "identities", "level": "levels"}.items():
        if axis in axes and axis not in sources:
            raise InputError(f"its `{axis}` axis has no labels. List them in `{key}`.")
    if not (in_order or sources.keys() & {"id", "identity"}):
        raise InputError(f"it has {listing(variables)}. {NEEDS_LABELS}")


def _patterns(
    item: Array, axes: list[str], index: tuple[int, ...], labels: dict[str, Placed], budget: Budget
) -> Iterator[Block]:
    channel = len(index) + axes.index("channel")
    values = np.moveaxis(item, axes.index("channel"), -1)
    budget.spend([*values.shape[:-1], 50])  # What a row's labels take.
    others = [at for at in range(len(index), len(index) + item.ndim) if at != channel]
    grid = (positions.ravel() for positions in np.indices(values.shape[:-1]))
    places = dict(enumerate(index)) | dict(zip(others, grid, strict=True))
    values = values.reshape(-1, values.shape[-1])
    numbers = np.arange(1, values.shape[1] + 1).astype(str)
    of_rows = {label: each for label, each in labels.items() if each.axes != (channel,)}
    frame = label_frame(of_rows, places, len(values))
    if len(of_rows) == len(labels):
        yield Block(frame, values, numbers.tolist())
        return
    for region in dict.fromkeys(regions := labels["region"].text):
        kept = regions == region
        yield Block(frame.assign(region=region), values[:, kept], numbers[kept].tolist())


def _rdms(
    item: Array, axes: list[str], index: tuple[int, ...], labels: dict[str, Placed], budget: Budget
) -> Iterator[Block]:
    core = [at for at, axis in enumerate(axes) if axis in ("condition", "pair")]
    if "pair" not in axes and (len(core) != 2 or item.shape[core[0]] != item.shape[core[1]]):
        raise InputError(f"its RDMs are not square: {describe(item)} for {axes}. Check `axes`.")
    stack = [len(index) + at for at in range(item.ndim) if at not in core]
    item = np.moveaxis(item, core, range(-len(core), 0))
    budget.spend([*item.shape[: len(stack)], ENTRY_COST])
    for position in np.ndindex(item.shape[: len(stack)]):
        matrix = item[position]
        if "pair" in axes:
            matrix = squareform(matrix.astype(np.float64))
            np.fill_diagonal(matrix, np.nan)  # Unknown: 0 in an RDM, and 1 in correlations.
        places: dict[int, Array | int] = dict(enumerate(index))
        places |= dict(zip(stack, position, strict=True))
        places |= {len(index) + at: np.arange(len(matrix)) for at in core}
        yield Block(label_frame(labels, places, len(matrix)), matrix, None)
