"""Spreading the blocks of several networks over the workers, and adding them up in one order."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Protocol

import numpy as np

from invarlab_features.engine.architecture import Stage
from invarlab_features.engine.interface import Doubles, Model, Selection
from invarlab_features.engine.patches.windows import Block, make_plan
from invarlab_features.engine.probes import SIGNS, Probes

# Enough to keep the workers busy, without holding every network's layers at once.
NETWORKS_AT_ONCE = 10

# From a block to the change in the units' summed response, as (place, sign).
BlockReader = Callable[[Block], Doubles]


class PatchNetwork(Protocol):
    """One set of weights, made ready to be probed on one device."""

    @property
    def stages(self) -> tuple[Stage, ...]: ...

    @property
    def block_values(self) -> int:
        """The size of block that suits the device; see `make_plan`."""

    def reader(self, selection: Selection, image: Doubles) -> tuple[float, BlockReader]:
        """The units' summed response to the image, and a function that any worker may call."""


def probe_patches(
    pool: Executor,
    load: Callable[[Model], PatchNetwork],
    members: Sequence[tuple[Model, Selection]],
    image: Doubles,
    probes: Probes,
) -> Iterator[Doubles]:
    """For each member, its units' summed response to each probe, as (sign, row, column)."""

    def start(member: tuple[Model, Selection]) -> Callable[[], Doubles]:
        model, selection = member
        network = load(model)
        stages = network.stages[: selection.stage + 1]
        plan = make_plan(stages, probes, network.block_values)
        reached = plan.places_reaching(stages[-1], selection.units)
        response, read = network.reader(selection, image)
        blocks = [block for block in plan.blocks if reached[block.rows, block.columns].any()]
        results = pool.map(read, blocks)

        def finish() -> Doubles:
            changes = np.zeros((len(SIGNS), probes.grid, probes.grid))
            for block, result in zip(blocks, results, strict=True):
                changes[:, block.rows, block.columns] = result.T
            # A window can be wider than the probe's reach, and holds only rounding error there.
            return response + np.where(reached, changes, 0)

        return finish

    for first in range(0, len(members), NETWORKS_AT_ONCE):
        for finish in pool.map(start, members[first : first + NETWORKS_AT_ONCE]):
            yield finish()
