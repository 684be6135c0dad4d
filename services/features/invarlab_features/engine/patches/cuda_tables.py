"""Index tables, with which one gather serves probes whose windows lie in different places."""

import numpy as np
import torch
import torch.nn.functional as F

from invarlab_features.engine.architecture import POOL_STRIDE, POOL_WINDOW, Stage
from invarlab_features.engine.interface import Indices
from invarlab_features.engine.patches.scene import Scene
from invarlab_features.engine.patches.transforms import both_axes, window_transform
from invarlab_features.engine.patches.windows import Block, Windows
from invarlab_features.engine.probes import SIGNS

# Taps that read one position share a matrix product, this many at a time.
TAPS_PER_PRODUCT = 32


class BlockTables:
    """What a block needs on the device, whatever the network's weights and the image."""

    def __init__(self, block: Block, stages: tuple[Stage, ...], device: str) -> None:
        self.spots = torch.tensor(block.spots, device=device)
        self.tops = torch.tensor(block.inputs[0].tops, device=device)
        self.lefts = torch.tensor(block.inputs[0].lefts, device=device)
        self.stages = [StageTables(block, stages, index, device) for index in range(len(stages))]
        if len(stages) > 1:
            rows = _window_rows(block.inputs[-1], stages[-1].in_size, device)
            groups = stages[-1].groups
            by_group = rows[:, None] * groups + _count(groups, device)[:, None]
            # By (position and group of the last stage's input, probe): the row of the changes that
            # holds it, and whether any does.
            self.tap_rows = by_group.flatten(0, 1).clamp_min(0)
            self.tap_inside = by_group.flatten(0, 1) >= 0


class StageTables:
    def __init__(self, block: Block, stages: tuple[Stage, ...], index: int, device: str) -> None:
        stage, inputs, outputs = stages[index], block.inputs[index], block.outputs[index]
        self.positions = _map_positions(outputs, stage.size, device)
        if index > 0:
            down = window_transform(inputs.height, stage.kernel)
            across = window_transform(inputs.width, stage.kernel)
            self.matrices = [
                torch.tensor(both_axes(down.spread, across.spread), device=device),
                torch.tensor(both_axes(down.kernel, across.kernel), device=device),
                torch.tensor(both_axes(down.collect, across.collect), device=device),
            ]
        if stage.pooled and index + 1 < len(stages):
            self.pooling = _pooling(stage, outputs, block.inputs[index + 1], device)


class UnitTaps:
    """The last stage at the chosen units alone: one dot product for each tap of each unit."""

    def __init__(self, scene: Scene) -> None:
        stage, kernel = scene.stages[-1], scene.weights.kernels[len(scene.stages) - 1]
        channel, row, column = scene.units[:, :, None]
        tap = np.arange(stage.kernel**2)
        y, x = row + tap // stage.kernel - stage.pad, column + tap % stage.kernel - stage.pad
        inside = (np.minimum(y, x) >= 0) & (np.maximum(y, x) < stage.in_size)
        group = channel // (stage.channels // stage.groups)
        sources = ((y * stage.in_size + x) * stage.groups + group)[inside]
        product_sources, slots = _pack(sources)
        # The one slot past the others keeps zero weights, and stands for taps on the padding.
        n_slots = len(product_sources) * TAPS_PER_PRODUCT
        unit_slots = np.full(inside.shape, n_slots)
        unit_slots[inside] = slots
        kernel_rows = np.full(n_slots + TAPS_PER_PRODUCT, len(tap) * stage.channels)
        kernel_rows[slots] = (tap * stage.channels + channel)[inside]

        device = kernel.device
        rows = torch.tensor(kernel_rows, device=device).view(-1, TAPS_PER_PRODUCT)
        self._weights = F.embedding(rows, F.pad(kernel.flatten(0, 1), (0, 0, 0, 1)))
        self._sources = torch.tensor(np.append(product_sources, 0), device=device)
        self._unit_slots = torch.tensor(unit_slots, device=device)
        self._sums = scene.unit_sums.double()[:, None]
        self._responses = self._sums.relu()

    def respond(self, changes: torch.Tensor, tables: BlockTables) -> torch.Tensor:
        """From changes in the last stage's input to each probe's change in summed response."""
        by_group = changes.view(-1, self._weights.shape[2])
        inputs = F.embedding(tables.tap_rows.index_select(0, self._sources), by_group)
        dots = self._weights @ inputs.mT
        dots *= tables.tap_inside.index_select(0, self._sources)[:, None]
        sums = F.embedding_bag(self._unit_slots, dots.flatten(0, 1), mode="sum") + self._sums
        return sums.relu_().sub_(self._responses).sum(dim=0)


def _pack(sources: Indices) -> tuple[Indices, Indices]:
    """The source that each product reads, and each tap's slot among all the products' rows."""
    order = np.argsort(sources, kind="stable")
    distinct, firsts, counts = np.unique(sources[order], return_index=True, return_counts=True)
    n_products = -(-counts // TAPS_PER_PRODUCT)
    first_slots = (np.cumsum(n_products) - n_products) * TAPS_PER_PRODUCT
    slots = np.empty_like(order)
    slots[order] = np.arange(len(order)) + np.repeat(first_slots - firsts, counts)
    return np.repeat(distinct, n_products), slots


def _pooling(
    stage: Stage, windows: Windows, pooled: Windows, device: str
) -> tuple[torch.Tensor, torch.Tensor]:
    """Where the pooled windows lie in their map, and the rows that each maximum is taken over.

    Rows count the unprobed map's positions first, then those of all the probes' windows.
    """
    positions = _map_positions(pooled, stage.pooled_size, device)
    steps = _count(POOL_WINDOW, device)
    y, x = positions // stage.pooled_size, positions % stage.pooled_size
    corners = (y * stage.size + x) * POOL_STRIDE
    sources = corners[..., None] + (steps[:, None] * stage.size + steps).flatten()
    probes = _count(positions.shape[1], device)[:, None]
    rows = _window_rows(windows, stage.size, device)[sources, probes]
    return positions, torch.where(rows < 0, sources, rows + stage.size**2).flatten(0, 1)


def _map_positions(windows: Windows, size: int, device: str) -> torch.Tensor:
    """(position in window, probe): the position in the map, or size^2 outside it."""
    tops, lefts = _corners(windows, device)
    y = _count(windows.height, device)[:, None, None] + tops
    x = _count(windows.width, device)[:, None] + lefts
    inside = (y >= 0) & (y < size) & (x >= 0) & (x < size)
    return torch.where(inside, y * size + x, size * size).flatten(0, 1)


def _window_rows(windows: Windows, size: int, device: str) -> torch.Tensor:
    """(position in map, probe): the index into (position in window, probe), or -1 outside it."""
    tops, lefts = _corners(windows, device)
    y = _count(size, device)[:, None, None] - tops
    x = _count(size, device)[:, None] - lefts
    inside = (y >= 0) & (y < windows.height) & (x >= 0) & (x < windows.width)
    rows = (y * windows.width + x) * len(tops) + _count(len(tops), device)
    return torch.where(inside, rows, -1).flatten(0, 1)


def _corners(windows: Windows, device: str) -> torch.Tensor:
    by_probe = np.repeat([windows.tops, windows.lefts], len(SIGNS), axis=1)
    return torch.tensor(by_probe, dtype=torch.int32, device=device)


def _count(n: int, device: str) -> torch.Tensor:
    return torch.arange(n, dtype=torch.int32, device=device)
