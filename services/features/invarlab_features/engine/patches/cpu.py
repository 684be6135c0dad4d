"""A block of probes on one CPU thread: Numba kernels around oneDNN's products, a few at a time."""

from math import ceil

import numpy as np
import torch
import torch.nn.functional as F

from invarlab_features.engine.architecture import GreyNetwork
from invarlab_features.engine.cpu_convolution import prepare_products, scratch
from invarlab_features.engine.cpu_network import stay_on_this_thread
from invarlab_features.engine.cpu_vectors import WIDE_LANES
from invarlab_features.engine.interface import Doubles, Floats, Selection
from invarlab_features.engine.patches import cpu_kernels
from invarlab_features.engine.patches.probing import BlockReader
from invarlab_features.engine.patches.scene import Scene, Weights
from invarlab_features.engine.patches.transforms import both_axes, window_transform
from invarlab_features.engine.patches.windows import Block, Windows
from invarlab_features.engine.probes import SIGNS

# A product over this many places repays reading its weights; more would overflow the cache.
PLACES_PER_BATCH = 48


class CpuPatches:
    # Enough to repay transforming the weights, and still several tasks for one network.
    block_values = 25_000_000

    def __init__(self, network: GreyNetwork) -> None:
        if any(stage.channels % WIDE_LANES for stage in network.stages):
            raise ValueError(f"patches need multiples of {WIDE_LANES} channels")
        stay_on_this_thread()
        self.stages = network.stages
        self._weights = Weights(network, "cpu")

    def reader(self, selection: Selection, image: Doubles) -> tuple[float, BlockReader]:
        stay_on_this_thread()
        scene = Scene(self._weights, selection, image)
        return scene.response, _Reader(scene)


class _Reader:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._sums = [maps.sums.contiguous().numpy() for maps in scene.maps]
        self._passed_on = [maps.passed_on.contiguous().numpy() for maps in scene.maps]
        first, last = scene.stages[0], scene.stages[-1]
        by_channel = scene.weights.kernels[0].permute(1, 2, 0)
        self._first_kernel = torch.unflatten(by_channel, 2, (first.kernel, -1)).contiguous(
            memory_format=torch.channels_last
        )
        # The stages whose whole windows are computed.
        self._depth = len(scene.stages)
        if scene.counts is None:
            self._depth -= 1
            channel, row, column = scene.units
            group = channel // (last.channels // last.groups)
            filters = scene.weights.kernels[self._depth].numpy().swapaxes(0, 1)[channel]
            self._filters = np.ascontiguousarray(filters).reshape(
                len(channel), last.kernel, last.kernel, -1
            )
            corners = [row - last.pad, column - last.pad, group * filters.shape[-1]]
            self._corners = np.stack(corners, axis=1)

    def __call__(self, block: Block) -> Doubles:
        stay_on_this_thread()
        n_places = len(block.rows)
        size = ceil(n_places / ceil(n_places / PLACES_PER_BATCH))
        convolutions = [
            _WindowConvolution(self._scene.weights, index, block.inputs[index], size * len(SIGNS))
            for index in range(1, self._depth)
        ]
        totals = np.empty((n_places, len(SIGNS)))
        # The last batch overlaps the one before, so that all are of one size.
        for start in [*range(0, n_places - size, size), n_places - size]:
            places = slice(start, start + size)
            changes = self._first_changes(block, places)
            for index, convolve in enumerate(convolutions):
                changes = convolve(self._pass_on(index, changes, block, places))
            totals[places] = self._read(changes, block, places).reshape(size, -1)
        return totals

    def _first_changes(self, block: Block, places: slice) -> Floats:
        windows = block.inputs[0][places]
        arrays = (block.spots[places], windows.tops, windows.lefts)
        pixels = self._scene.pixel_changes(*map(torch.from_numpy, arrays))
        channels_last = pixels[..., None].permute(0, 3, 1, 2)
        sums = F.conv2d(channels_last, self._first_kernel, stride=self._scene.stages[0].stride)
        return sums.permute(0, 2, 3, 1).contiguous().numpy()

    def _pass_on(self, index: int, changes: Floats, block: Block, places: slice) -> Floats:
        """From changes in a stage's sums to changes in the next stage's input."""
        old, new = block.outputs[index][places], block.inputs[index + 1][places]
        sums, passed_on = self._sums[index], self._passed_on[index]
        if not self._scene.stages[index].pooled:
            cpu_kernels.rectify(changes, old.tops, old.lefts, sums)
            return changes
        pooled = scratch("pooled", (len(changes), new.height, new.width, sums.shape[2]))
        cpu_kernels.pool(
            changes, (old.tops, old.lefts), sums, pooled, (new.tops, new.lefts), passed_on
        )
        return pooled

    def _read(self, changes: Floats, block: Block, places: slice) -> Doubles:
        totals: Doubles
        if self._scene.counts is None:
            inputs = self._pass_on(self._depth - 1, changes, block, places)
            at, sums = block.inputs[-1][places], self._scene.unit_sums.numpy()
            totals = cpu_kernels.sum_units(
                inputs, at.tops, at.lefts, self._corners, self._filters, sums
            )
        else:
            at = block.outputs[-1][places]
            cpu_kernels.rectify(changes, at.tops, at.lefts, self._sums[-1])
            totals = cpu_kernels.sum_counted(changes, at.tops, at.lefts, self._scene.counts.numpy())
        return totals


class _WindowConvolution:
    """One stage, for batches of `n_probes` windows of one size."""

    def __init__(self, weights: Weights, index: int, windows: Windows, n_probes: int) -> None:
        stage, kernel = weights.stages[index], weights.kernels[index]
        down = window_transform(windows.height, stage.kernel)
        across = window_transform(windows.width, stage.kernel)
        self._spread = down.spread.astype(np.float32), across.spread.astype(np.float32)
        self._collect = down.collect.astype(np.float32), across.collect.astype(np.float32)
        evaluate = torch.from_numpy(both_axes(down.kernel, across.kernel))
        by_point = evaluate @ kernel.flatten(1)
        by_product = by_point.view(len(evaluate) * stage.groups, -1, kernel.shape[2])
        self._multiply = prepare_products(by_product, n_probes)

    def __call__(self, changes: Floats) -> Floats:
        points = _transform(*self._spread, changes, "points")
        products = self._multiply(torch.from_numpy(points)).contiguous()
        return _transform(*self._collect, products.view(*points.shape[:3], -1).numpy(), "changes")


def _transform(down: Floats, across: Floats, source: Floats, buffer: str) -> Floats:
    n_probes, _, width, n_channels = source.shape
    half = scratch("half", (len(down), width, n_channels))
    target = scratch(buffer, (n_probes, len(down), len(across), n_channels))
    cpu_kernels.transform(down, across, source, half, target)
    return target
