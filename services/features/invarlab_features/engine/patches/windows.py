"""Where each probe can change each layer, and which probes are computed together.

A place is one centre of the lattice, and has a probe of each sign. Rows and columns of the lattice
have the same geometry, so it is worked out along one axis.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product
from math import ceil

import numpy as np
from numpy.typing import NDArray

from invarlab_features.engine.architecture import POOL_STRIDE, POOL_WINDOW, Stage
from invarlab_features.engine.interface import Floats, Indices
from invarlab_features.engine.probes import Probes, Spots, lay_out

# Windows shrink near the image's edge. More sizes waste less arithmetic, but make smaller blocks.
WINDOW_SIZES = 3
# A shape of window that fewer places than this have does not repay a block of its own.
RARE_SHARE = 0.05

# The first and last position of a map that the probes at each centre can change.
Reach = tuple[Indices, Indices]
# The start of each centre's window, and the length that they share.
Extent = tuple[Indices, int]


@dataclass(frozen=True, eq=False)
class Windows:
    """One rectangle of a map for each place. They are of one size, and may overhang the map."""

    tops: Indices
    lefts: Indices
    height: int
    width: int

    def __getitem__(self, places: slice) -> "Windows":
        return Windows(self.tops[places], self.lefts[places], self.height, self.width)


@dataclass(frozen=True, eq=False)
class Block:
    """Places with equal windows. Each stage turns its `inputs` into its `outputs`.

    `spots` is (place, row, column): the positive probes in the first stage's input windows.
    """

    rows: Indices
    columns: Indices
    inputs: tuple[Windows, ...]
    outputs: tuple[Windows, ...]
    spots: Floats


@dataclass(frozen=True, eq=False)
class Plan:
    """`reaches` is (centre, position): what a probe can change along an axis of the last layer."""

    blocks: tuple[Block, ...]
    reaches: NDArray[np.bool_]

    def places_reaching(self, stage: Stage, units: Indices) -> NDArray[np.bool_]:
        """(row, column) of the lattice: whether a probe there can change any of the units."""
        _, rows, columns = np.unravel_index(units, stage.layer.shape)
        occupied = np.zeros((stage.size, stage.size), bool)
        occupied[rows, columns] = True
        return np.asarray(self.reaches @ occupied @ self.reaches.T)


@lru_cache(maxsize=4)
def make_plan(stages: tuple[Stage, ...], probes: Probes, block_values: int) -> Plan:
    """No block has much over `block_values` values in one layer's windows, for each sign."""
    spots = lay_out(probes, stages[0].in_size)
    inputs, outputs = _reaches(stages, spots)

    def make_block(places: Indices) -> Block:
        rows, columns = np.divmod(places, spots.grid)
        down, across = (_extents(stages, inputs, outputs[0], axis) for axis in (rows, columns))
        into, out_of = (
            tuple(Windows(y[0], x[0], y[1], x[1]) for y, x in zip(ys, xs, strict=True))
            for ys, xs in zip(down, across, strict=True)
        )
        return Block(rows, columns, into, out_of, _frame_spots(spots, rows, columns, into[0]))

    blocks = []
    for places in _similar_places(_bands(stages, inputs), spots.grid):
        whole = make_block(places)
        largest = max(
            stage.channels * windows.height * windows.width
            for stage, windows in zip(stages, whole.outputs, strict=True)
        )
        n_blocks = min(ceil(len(places) * largest / block_values), len(places))
        blocks += [make_block(part) for part in np.array_split(places, n_blocks)]
    # Largest first, so that the workers finish together.
    blocks.sort(key=lambda block: -block.spots.size)
    first, last = outputs[-1]
    positions = np.arange(stages[-1].size)
    return Plan(tuple(blocks), (first[:, None] <= positions) & (positions <= last[:, None]))


def _reaches(stages: tuple[Stage, ...], spots: Spots) -> tuple[list[Reach], list[Reach]]:
    """Of each stage's input, and of its output."""
    lit = np.asarray(spots.values.any(axis=(1, 3)))
    reach = (
        spots.starts + lit.argmax(axis=1),
        spots.starts + spots.width - 1 - lit[:, ::-1].argmax(axis=1),
    )
    inputs, outputs = [], []
    for stage in stages:
        inputs.append(reach)
        reach = _widen(reach, stage.kernel, stage.stride, stage.pad, stage.size)
        outputs.append(reach)
        if stage.pooled:
            reach = _widen(reach, POOL_WINDOW, POOL_STRIDE, 0, stage.pooled_size)
    return inputs, outputs


def _widen(reach: Reach, kernel: int, stride: int, pad: int, size: int) -> Reach:
    """The outputs whose kernel overlaps `reach`; at least one, so that no window is empty."""
    first = np.clip((reach[0] + pad - kernel) // stride + 1, 0, size - 1)
    return first, np.clip((reach[1] + pad) // stride, first, size - 1)


def _bands(stages: tuple[Stage, ...], inputs: list[Reach]) -> list[Indices]:
    """The centres, sorted by the work they need and cut where that wastes least."""
    work = np.stack(
        [
            (last - first + stage.kernel) * stage.channels * stage.in_channels / stage.groups
            for stage, (first, last) in zip(stages, inputs, strict=True)
        ],
        axis=1,
    )[:, 1:]
    order = np.argsort(work.sum(axis=1), kind="stable")
    steps = np.flatnonzero(np.diff(work[order].sum(axis=1))) + 1
    cuts = combinations(steps, min(WINDOW_SIZES - 1, len(steps)))
    return min(
        (np.split(order, cut) for cut in cuts),
        key=lambda bands: sum(len(band) * work[band].max(axis=0).sum() for band in bands),
    )


def _similar_places(bands: list[Indices], grid: int) -> list[Indices]:
    """Flat indices into the lattice: a set for each pair of bands, with the rare ones joined."""
    pairs = [np.add.outer(rows * grid, columns).ravel() for rows, columns in product(bands, bands)]
    common = [places for places in pairs if len(places) >= RARE_SHARE * grid**2]
    rare = [places for places in pairs if len(places) < RARE_SHARE * grid**2]
    return [*common, np.concatenate(rare)] if rare else common


def _extents(
    stages: tuple[Stage, ...], inputs: list[Reach], first_output: Reach, centres: Indices
) -> tuple[list[Extent], list[Extent]]:
    """Of each stage's input windows, and of its output windows."""

    def cover(reach: Reach, size: int) -> Extent:
        length = int((reach[1] - reach[0])[centres].max()) + 1
        return np.minimum(reach[0][centres], size - length), length

    first = stages[0]
    starts, length = cover(first_output, first.size)
    into = [(starts * first.stride, (length - 1) * first.stride + first.kernel)]
    out_of = [(starts, length)]
    for before, stage, reach in zip(stages[:-1], stages[1:], inputs[1:], strict=True):
        starts, length = cover(reach, stage.in_size) if before.pooled else out_of[-1]
        into.append((starts, length))
        out_of.append((starts + stage.pad - stage.kernel + 1, length + stage.kernel - 1))
    return into, out_of


def _frame_spots(spots: Spots, rows: Indices, columns: Indices, windows: Windows) -> Floats:
    y = (windows.tops - spots.starts[rows])[:, None] + np.arange(windows.height)
    x = (windows.lefts - spots.starts[columns])[:, None] + np.arange(windows.width)
    # Index -1 and index `width` both find the added zeros.
    padded = np.pad(spots.values[rows, columns].astype(np.float32), [(0, 0), (0, 1), (0, 1)])
    y, x = y.clip(-1, spots.width), x.clip(-1, spots.width)
    framed: Floats = padded[np.arange(len(rows))[:, None, None], y[:, :, None], x[:, None, :]]
    return framed
