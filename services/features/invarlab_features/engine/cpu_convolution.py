"""One stage's Winograd convolution on the CPU: Numba transforms around PyTorch's products."""

import platform
import threading
from collections.abc import Callable
from math import prod

import numpy as np
import torch
from numpy.typing import NDArray

from invarlab_features.engine import cpu_kernels
from invarlab_features.engine.cpu_vectors import LANES, Matrix
from invarlab_features.engine.interface import Floats
from invarlab_features.engine.winograd import Tiling

# A product over this many tiles repays reading its weights; more would only overflow the cache.
TILES_PER_PRODUCT = 48

# On ARM the BLAS is the fast library (Accelerate on a Mac), and oneDNN may be missing.
USE_ONEDNN = platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]

Products = Callable[[torch.Tensor], torch.Tensor]


def aligned_zeros(shape: tuple[int, ...]) -> Floats:
    # PyTorch aligns to cache lines and NumPy does not.
    return torch.zeros(shape, dtype=torch.float32).numpy()


class Scratch(threading.local):
    """Each thread's named buffers, whose contents are undefined and which only ever grow."""

    def __init__(self) -> None:
        self._buffers: dict[str, Floats] = {}

    def __call__(self, name: str, shape: tuple[int, ...]) -> Floats:
        size = prod(shape)
        if name not in self._buffers or len(self._buffers[name]) < size:
            self._buffers[name] = aligned_zeros((size,))
        return self._buffers[name][:size].reshape(shape)


# Kept, because fresh pages cost as much as the work done on them.
scratch = Scratch()


class Convolution:
    """Convolution, bias and ReLU. `parts` are the equal slices of a batch to run at a time."""

    def __init__(self, tiling: Tiling, kernel: Floats, bias: Floats, batch_size: int) -> None:
        if tiling.in_channels % LANES or tiling.stage.channels % LANES:
            raise ValueError(f"{tiling.stage.name} needs multiples of {LANES} channels")
        self._tiling = tiling
        self._bias = bias
        self._spread = as_tuples(tiling.spread)
        self._collect = as_tuples(tiling.collect)
        tiles = tiling.tiles_per_side**2
        divisors = (n for n in range(1, batch_size) if batch_size % n == 0)
        step = next((n for n in divisors if n * tiles >= TILES_PER_PRODUCT), batch_size)
        self.parts = [slice(start, start + step) for start in range(0, batch_size, step)]
        self._multiply = prepare_products(tiling.transform_kernel(kernel, "cpu"), step * tiles)

    def run(self, maps: Floats, layer: Floats, pad: int) -> None:
        """From padded `maps` into `layer`, starting at row and column `pad`."""
        tiling, stage, span = self._tiling, self._tiling.stage, self._tiling.span
        grid = (len(maps), tiling.tiles_per_side, tiling.tiles_per_side, span, span)
        points = scratch("points", (*grid, tiling.in_channels))
        half = scratch("half", (span, span, tiling.in_channels))
        cpu_kernels.spread_tiles(maps, self._spread, tiling.tile, half, points)
        products = self._multiply(torch.from_numpy(points)).contiguous().view(*grid, -1).numpy()
        half = scratch("half", (span, span, stage.channels))
        cpu_kernels.collect_tiles(
            products, self._collect, self._bias, 0.0, half, layer, pad, stage.size, stage.size
        )


def prepare_products(weights: torch.Tensor, n_tiles: int) -> Products:
    """With (product, output, input) weights: (tile, product, input) to (tile, product, output)."""
    return (_onednn_products if USE_ONEDNN else _blas_products)(weights, n_tiles)


def _blas_products(weights: torch.Tensor, n_tiles: int) -> Products:
    def multiply(points: torch.Tensor) -> torch.Tensor:
        by_product = points.view(n_tiles, len(weights), -1).transpose(0, 1)
        return torch.bmm(by_product, weights.mT).transpose(0, 1)

    return multiply


def _onednn_products(weights: torch.Tensor, n_tiles: int) -> Products:
    """A grouped 1 x 1 convolution: oneDNN, unlike MKL, is at full speed on AMD too.

    These are the operators that PyTorch's own compiler uses to keep weights in oneDNN's layout.
    """
    n_products, _, n_inputs = weights.shape
    geometry = ([0, 0], [1, 1], [1, 1], n_products)  # padding, stride, dilation, groups
    packed = torch.ops.mkldnn._reorder_convolution_weight(
        weights.view(-1, n_inputs, 1, 1), *geometry, [1, n_products * n_inputs, 1, n_tiles]
    )

    def multiply(points: torch.Tensor) -> torch.Tensor:
        # The tiles form one row, since oneDNN blocks its work along the width.
        channels_last = points.view(1, 1, n_tiles, -1).permute(0, 3, 1, 2)
        products: torch.Tensor = torch.ops.mkldnn._convolution_pointwise(
            channels_last, packed, None, *geometry, "none", [], ""
        )
        return products.permute(0, 2, 3, 1)

    return multiply


def as_tuples(matrix: NDArray[np.float64]) -> Matrix:
    return tuple(tuple(row) for row in matrix.astype(np.float32))
