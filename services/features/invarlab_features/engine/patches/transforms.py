"""Winograd's algorithm for a window that has only zeros around it.

All `length` + `taps` - 1 outputs that such a window changes are the coefficients of a product of
two polynomials, which takes one multiplication per output:
outputs = collect @ ((kernel @ weights) * (spread @ inputs)). This is the transpose of `Tiling`,
which would need `taps` - 1 more.
"""

from dataclasses import dataclass
from functools import cache
from math import ceil

import numpy as np

from invarlab_features.engine.interface import Doubles, Floats
from invarlab_features.engine.winograd import powers

# Rounding error more than doubles with each point, so a longer window is cut into pieces.
MAX_POINTS = 11
# Pulls evenly spaced angles towards +-45 degrees, by the amount that gives the least error.
CROWDING = 0.09


@dataclass(frozen=True, eq=False)
class Transform:
    """Along one axis: (point, input), (point, tap) and (output, point)."""

    spread: Doubles
    kernel: Doubles
    collect: Doubles


@cache
def window_transform(length: int, taps: int) -> Transform:
    n_pieces = ceil(length / max(MAX_POINTS - taps + 1, 1))
    spreads, kernels, collects = [], [], []
    for piece in np.array_split(np.arange(length), n_pieces):
        span = len(piece) + taps - 1
        even = (np.arange(span) + 0.5) * np.pi / span
        angles = even + CROWDING * np.sin(4 * even)
        margins = (piece[0], length - 1 - piece[-1])
        spreads.append(np.pad(powers(angles, len(piece)), [(0, 0), margins]))
        # A network's "convolution" is a correlation, so its taps run backwards.
        kernels.append(powers(angles, taps)[:, ::-1])
        collects.append(np.pad(np.linalg.inv(powers(angles, span)), [margins, (0, 0)]))
    matrices = np.vstack(spreads), np.vstack(kernels), np.hstack(collects)
    # The CPU kernels take rows to be contiguous.
    return Transform(*map(np.ascontiguousarray, matrices))


def both_axes(down: Doubles, across: Doubles) -> Floats:
    """One matrix that acts on flattened (row, column) as these two act on each axis."""
    return np.kron(down, across).astype(np.float32)
