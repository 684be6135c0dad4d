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
# Of the largest window of all a block's places. It holds a GPU worker to about a gigabyte.
BLOCK_VALUES = 30_000_000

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
def make_plan(stages: tuple[Stage, ...], probes: Probes) -> Plan:
    spots = lay_out(probes, stages[0].in_size)
    inputs, outputs = _reaches(stages, spots)
    bands = [(band, *_extents(stages, inputs, outputs[0], band)) for band in _bands(stages, inputs)]
    blocks = []
    for (rows, *down), (columns, *across) in product(bands, repeat=2):
        largest = max(
            stage.channels * height * width
            for stage, (_, height), (_, width) in zip(stages, down[1], across[1], strict=True)
        )
        n_places = len(rows) * len(columns)
        n_blocks = min(ceil(n_places * largest / BLOCK_VALUES), n_places)
        for places in np.array_split(np.arange(n_places), n_blocks):
            i, j = np.divmod(places, len(columns))
            into, out_of = (
                tuple(Windows(y[0][i], x[0][j], y[1], x[1]) for y, x in zip(ys, xs, strict=True))
                for ys, xs in zip(down, across, strict=True)
            )
            framed = _frame_spots(spots, rows[i], columns[j], into[0])
            blocks.append(Block(rows[i], columns[j], into, out_of, framed))
    # Largest first, so that the workers finish together.
    blocks.sort(key=lambda block: -block.spots.size)
    first, last = outputs[-1]
    positions = np.arange(stages[-1].size)
    return Plan(tuple(blocks), (first[:, None] <= positions) & (positions <= last[:, None]))


def _reaches(stages: tuple[Stage, ...], spots: Spots) -> tuple[list[Reach], list[Reach]]:
    """Of each stage's input, and of its output."""
    lit = spots.values.any(axis=(1, 3))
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


def _extents(
    stages: tuple[Stage, ...], inputs: list[Reach], first_output: Reach, band: Indices
) -> tuple[list[Extent], list[Extent]]:
    """Of each stage's input windows, and of its output windows."""

    def cover(reach: Reach, size: int) -> Extent:
        length = int((reach[1] - reach[0])[band].max()) + 1
        return np.minimum(reach[0][band], size - length), length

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
    return padded[np.arange(len(rows))[:, None, None], y[:, :, None], x[:, None, :]]
