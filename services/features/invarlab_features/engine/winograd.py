"""Winograd's convolution, which trades most multiplications for cheap fixed transforms.

Along one axis, `tile` outputs of a filter with `taps` weights need `span` = tile + taps - 1
inputs, and only `span` products: outputs = collect @ ((kernel @ weights) * (spread @ inputs)).
It is polynomial multiplication by evaluation at `span` points, transposed. In two dimensions
each matrix acts on rows and on columns, and each point's sum over channels is a matrix product.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf

import numpy as np
import torch
from numpy.typing import NDArray

from invarlab_features.engine.architecture import Stage
from invarlab_features.engine.interface import Floats

# By span. Any distinct points are exact in theory; these were optimised for low rounding error.
# That error doubles with each further point, which is why the table stops at nine.
POINTS = {
    6: (0.0, 0.65, -0.65, 1.54, -1.54, inf),
    7: (0.285, -0.285, 0.848, -0.848, 1.767, -1.767, inf),
    8: (0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, inf),
    9: (0.117, -0.347, 0.569, -0.782, 1.0, -1.279, 1.758, -2.884, 8.582),
}
STAGE_SPANS = (7, 8, 9)


@dataclass(frozen=True)
class Tiling:
    """A stage cut into square tiles.

    A stride of s becomes a stride of 1 over s x s blocks of pixels, each stacked as channels.
    """

    stage: Stage
    span: int

    @property
    def taps(self) -> int:
        return ceil(self.stage.kernel / self.stage.stride)

    @property
    def tile(self) -> int:
        return self.span - self.taps + 1

    @property
    def tiles_per_side(self) -> int:
        return ceil(self.stage.size / self.tile)

    @property
    def padded_size(self) -> int:
        return self.tiles_per_side * self.tile + self.taps - 1

    @property
    def in_channels(self) -> int:
        return self.stage.in_channels * self.stage.stride**2

    @cached_property
    def spread(self) -> NDArray[np.float64]:
        """(span, span): inputs to points."""
        return np.linalg.inv(self._powers(self.span)).T.astype(np.float64)

    @cached_property
    def collect(self) -> NDArray[np.float64]:
        """(tile, span): products at the points to outputs."""
        return self._powers(self.tile).T

    def transform_kernel(self, kernel: Floats, device: str) -> torch.Tensor:
        """PyTorch's kernel layout to (point and group, output, input), rounded only once."""
        stride, taps = self.stage.stride, self.taps
        spare = taps * stride - self.stage.kernel
        padded = np.pad(kernel, [(0, 0), (0, 0), (0, spare), (0, spare)])
        blocks = padded.reshape(len(kernel), -1, taps, stride, taps, stride)
        by_tap = blocks.transpose(2, 4, 0, 1, 3, 5).reshape(taps * taps, -1)
        weights = torch.tensor(by_tap, dtype=torch.float64, device=device)
        powers = self._powers(taps)
        both_axes = torch.tensor(np.kron(powers, powers), device=device)
        groups = self.stage.groups
        return (both_axes @ weights).float().view(self.span**2 * groups, len(kernel) // groups, -1)

    def _powers(self, n_terms: int) -> NDArray[np.float64]:
        return powers(np.arctan(POINTS[self.span]), n_terms)


def powers(angles: NDArray[np.float64], n_terms: int) -> NDArray[np.float64]:
    """Powers of each tan(angle), in homogeneous coordinates so that infinity is no special case."""
    column, exponents = angles[:, None], np.arange(n_terms)
    return np.asarray(np.sin(column) ** exponents * np.cos(column) ** exponents[::-1])


def cheapest_tiling(stage: Stage) -> Tiling:
    """The smallest span, and so the least rounding, that is within 15% of the least work."""
    tilings = [Tiling(stage, span) for span in STAGE_SPANS]
    work = {t: (t.tiles_per_side * t.span) ** 2 for t in tilings if t.tile > 0}
    return next(tiling for tiling in work if work[tiling] <= 1.15 * min(work.values()))
