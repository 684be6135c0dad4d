"""Results that hold one entry per unit, along the first axis of each of their fields."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from invarlab_analysis.stats.arrays import Mask

PerUnit = TypeVar("PerUnit")


def joined(results: Iterable[PerUnit]) -> PerUnit:
    """The results of consecutive blocks of units, as one."""
    parts = list(results)
    fields = {name: [getattr(part, name) for part in parts] for name in vars(parts[0])}
    return type(parts[0])(**{name: np.concatenate(arrays) for name, arrays in fields.items()})


def picked(result: PerUnit, units: Mask | slice) -> PerUnit:
    return type(result)(**{name: array[units] for name, array in vars(result).items()})
