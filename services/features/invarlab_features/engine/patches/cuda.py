"""A block of probes as a few large tensor operations. It runs on any device, for testing.

Changes are (position in window, probe, channel), so that a transform is one matrix product.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F

from invarlab_features.engine.architecture import GreyNetwork
from invarlab_features.engine.cuda_network import worker_stream
from invarlab_features.engine.interface import Doubles, Selection
from invarlab_features.engine.patches.cuda_tables import BlockTables, UnitTaps
from invarlab_features.engine.patches.probing import BlockReader
from invarlab_features.engine.patches.scene import Scene, Weights
from invarlab_features.engine.patches.windows import Block
from invarlab_features.engine.probes import SIGNS

# All networks share a block's tables, which last as long as its plan.
_tables: WeakKeyDictionary[Block, dict[str, BlockTables]] = WeakKeyDictionary()


class CudaPatches:
    # Large blocks, since launches take as long as the arithmetic; a worker holds up to 2 GB.
    block_values = 50_000_000

    def __init__(self, network: GreyNetwork, device: str = "cuda") -> None:
        torch.set_float32_matmul_precision("highest")  # no TF32
        self.stages = network.stages
        self._device = device
        with self._finished():
            self._weights = Weights(network, device)

    def reader(self, selection: Selection, image: Doubles) -> tuple[float, BlockReader]:
        with self._finished():
            scene = Scene(self._weights, selection, image)
            changes = _Changes(scene)

        def read(block: Block) -> Doubles:
            by_device = _tables.setdefault(block, {})
            if self._device not in by_device:
                with self._finished():
                    made = BlockTables(block, scene.stages, self._device)
                by_device.setdefault(self._device, made)
            with self._finished():
                return changes(by_device[self._device]).view(-1, len(SIGNS)).cpu().numpy()

        return scene.response, read

    @contextmanager
    def _finished(self) -> Iterator[None]:
        """Runs on this worker's stream, and waits, so that the others can use what it made."""
        if self._device == "cpu":
            yield
            return
        with torch.cuda.stream(worker_stream()):
            yield
        worker_stream().synchronize()


class _Changes:
    """From a block's tables to each probe's change in the units' summed response."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        # By position in the map, with one more for all that is outside it and so never responds.
        self._sums = [
            F.pad(maps.sums.flatten(0, 1), (0, 0, 0, 1), value=-torch.inf) for maps in scene.maps
        ]
        self._below_zero = [sums.clamp_max(0) for sums in self._sums]
        self._floors = [sums.relu().neg_() for sums in self._sums]
        self._taps = UnitTaps(scene) if scene.counts is None else None

    def __call__(self, tables: BlockTables) -> torch.Tensor:
        scene, last = self._scene, len(self._scene.stages) - 1
        factors = self._first_factors(tables)
        for index in range(last):
            step = self._pool if scene.stages[index].pooled else self._rectify
            changes = step(index, *factors, tables)
            if self._taps and index + 1 == last:
                return self._taps.respond(changes, tables)
            factors = self._factors(index + 1, changes, tables)
        assert scene.counts is not None
        changes = self._rectify(last, *factors, tables)
        counts = F.pad(scene.counts.flatten(0, 1), (0, 0, 0, 1))
        changes *= F.embedding(tables.stages[last].positions, counts)
        return changes.sum(dim=2).sum(dim=0, dtype=torch.float64)

    def _first_factors(self, tables: BlockTables) -> tuple[torch.Tensor, torch.Tensor]:
        """Two matrices whose product is the change in the first stage's sums."""
        stage = self._scene.stages[0]
        pixels = self._scene.pixel_changes(tables.spots, tables.tops, tables.lefts)
        patches = pixels.unfold(1, stage.kernel, stage.stride).unfold(2, stage.kernel, stage.stride)
        by_position = patches.permute(1, 2, 0, 3, 4).reshape(-1, stage.kernel**2)
        return by_position, self._scene.weights.kernels[0][..., 0]

    def _factors(
        self, index: int, changes: torch.Tensor, tables: BlockTables
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The same for a later stage, from the changes in its input."""
        stage, kernel = self._scene.stages[index], self._scene.weights.kernels[index]
        spread, evaluate, collect = tables.stages[index].matrices
        n_points, n_probes = len(spread), changes.shape[1]
        points = (spread @ changes.flatten(1)).view(n_points, n_probes, stage.groups, -1)
        weights = (evaluate @ kernel.flatten(1)).view(n_points, stage.groups, -1, kernel.shape[2])
        products = points.new_empty(n_points, n_probes, stage.groups, weights.shape[2])
        for group in range(stage.groups):
            torch.bmm(points[:, :, group], weights[:, group].mT, out=products[:, :, group])
        return collect, products.flatten(1)

    def _rectify(
        self, index: int, left: torch.Tensor, right: torch.Tensor, tables: BlockTables
    ) -> torch.Tensor:
        """relu(sum + change) - relu(sum), as max(change + min(sum, 0), -relu(sum))."""
        positions = tables.stages[index].positions
        changes = F.embedding(positions, self._below_zero[index])
        changes.view(len(left), -1).addmm_(left, right)
        floor = F.embedding(positions, self._floors[index])
        return torch.maximum(changes, floor, out=changes)

    def _pool(
        self, index: int, left: torch.Tensor, right: torch.Tensor, tables: BlockTables
    ) -> torch.Tensor:
        maps, stage = self._scene.maps[index], tables.stages[index]
        normalise = self._scene.weights.normalisers[index]
        assert normalise
        layer = F.embedding(stage.positions, self._sums[index])
        layer.view(len(left), -1).addmm_(left, right).relu_()
        unchanged, changed = maps.normalised.flatten(0, 1), layer.flatten(0, 1)
        rows = layer.new_empty(len(unchanged) + len(changed), layer.shape[2])
        rows[: len(unchanged)] = unchanged
        normalise(changed, out=rows[len(unchanged) :])
        pooled_positions, sources = stage.pooling
        before = F.embedding(pooled_positions, maps.passed_on.flatten(0, 1))
        return F.embedding_bag(sources, rows, mode="max").view(before.shape).sub_(before)
