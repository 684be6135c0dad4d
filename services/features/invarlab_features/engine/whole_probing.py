"""Probing by running whole images, which any back end can do."""

from concurrent.futures import Executor

import numpy as np

from invarlab_features.engine.interface import Doubles, Network, Selection
from invarlab_features.engine.probes import SIGNS, Spots


def probe_whole_images(
    pool: Executor, network: Network, selection: Selection, image: Doubles, spots: Spots
) -> Doubles:
    """The sum of the selected units' responses to each probe, as (sign, row, column)."""
    read = network.reader([selection])
    shape = (len(SIGNS), spots.grid, spots.grid)
    probes = list(np.ndindex(shape))

    def run_batch(start: int) -> Doubles:
        chosen = probes[start : start + network.batch_size]
        batch = np.zeros((network.batch_size, *image.shape), np.float32)
        batch[: len(chosen)] = [spots.apply(image, *probe) for probe in chosen]
        (responses,) = read(batch)
        return np.asarray(responses[: len(chosen)].sum(axis=1, dtype=np.float64))

    sums = pool.map(run_batch, range(0, len(probes), network.batch_size))
    return np.concatenate(list(sums)).reshape(shape)
