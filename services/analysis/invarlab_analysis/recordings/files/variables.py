"""What array files have in common: named arrays, nested in structs and cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invarlab_core.settings import Limits
from invarlab_core.specs.checks import require_within

Array = NDArray[Any]
"""Numbers or text. A cell array has the object type, and holds arrays of one of these."""
DEEPEST = 16
# A cell, field or group costs far more time and memory than a number does.
ENTRY_COST = 500


@dataclass(frozen=True)
class Unread:
    reason: str


Node = Array | Unread | dict[str, "Node"]
Variables = dict[str, Array | Unread]


class Budget:
    """Counts what a file says that it holds, before any of it is read."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._spent = limits, 0

    def spend(self, shape: Sequence[int], item_bytes: int = 8) -> None:
        if min(shape, default=0) < 0:
            raise ValueError("an array has a negative size")
        self._spent += math.prod(map(int, shape)) * max(1, math.ceil(item_bytes / 8))
        require_within(self._spent, "values", self._limits, "max_recording_values")


def plain(array: Array) -> Node:
    if array.dtype.names:
        return {field: plain(array[field]) for field in array.dtype.names}
    if array.dtype.kind == "S":
        return np.asarray(np.strings.decode(array, "utf-8"))
    return array if array.dtype.kind in "biufU" else Unread(f"its type is {array.dtype}")


def cell(items: Sequence[Node], shape: Sequence[int]) -> Node:
    """A cell array, from its items in row-major order. Cells of single numbers or words become
    an ordinary array, and cells of structs become a struct of cells."""
    if len(items) == 1:
        return items[0]
    shape = [size for size in shape if size != 1]
    nothing = np.empty(0)
    if structs := [item for item in items if isinstance(item, dict)]:
        if any(isinstance(item, Unread) or getattr(item, "size", 0) for item in items):
            return Unread("its cells mix structs and arrays")
        fields = dict.fromkeys(field for struct in structs for field in struct)
        whole = [item if isinstance(item, dict) else {} for item in items]
        return {name: cell([each.get(name, nothing) for each in whole], shape) for name in fields}
    arrays = [item for item in items if isinstance(item, np.ndarray)]
    if len(arrays) < len(items):
        return next(item for item in items if isinstance(item, Unread))
    if any(is_cell(array) for array in arrays):
        if len({(array.dtype, array.shape) for array in arrays}) > 1:
            return Unread("its cells hold cells of different sizes")
        return np.stack(arrays).reshape(*shape, *arrays[0].shape)
    if len(is_text := {array.dtype.kind == "U" for array in arrays if array.size}) > 1:
        return Unread("its cells mix text and numbers")
    if all(array.size <= 1 for array in arrays):
        blank = "" if True in is_text else np.nan
        return np.array([each.item() if each.size else blank for each in arrays]).reshape(shape)
    return np.fromiter(arrays, dtype=object).reshape(shape)


def is_cell(array: Array) -> bool:
    return array.dtype.kind == "O"


def first_filled(array: Array) -> Array:
    """A cell array's first item that is not empty, or an ordinary array itself."""
    return next(item for item in array.flat if item.size) if is_cell(array) else array


def full_shape(array: Array) -> tuple[int, ...]:
    return array.shape + first_filled(array).shape if is_cell(array) else array.shape


def flatten(struct: dict[str, Node], prefix: str = "") -> Variables:
    """By dotted name, such as `RDMs.name`."""
    variables: Variables = {}
    for name, node in struct.items():
        if isinstance(node, dict):
            variables |= flatten(node, f"{prefix}{name}.")
        else:
            variables[prefix + name] = node
    return variables
