"""Inner products between images' patterns, a block of units at a time."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invarlab_analysis.stats.arrays import Floats


def centred_gram(blocks: Iterable[NDArray[Any]]) -> Floats:
    """(images, images), from blocks (images, some units), with each unit's mean removed.

    Distances and a linear SVM are blind to that shift, which would otherwise swamp them.
    """
    total: Floats = np.zeros(())
    for block in blocks:
        centred = block - block.mean(axis=0, dtype=float)
        total = total + centred @ centred.T
    return total
