"""A padded 3 x 3 convolution of one image by Winograd's algorithm, with the engine's kernels."""

import numpy as np
import torch
from torch import Tensor

from invarlab_features.engine import cpu_kernels as engine_kernels
from invarlab_features.engine.architecture import Stage
from invarlab_features.engine.cpu_convolution import as_tuples, prepare_products, scratch
from invarlab_features.engine.cpu_vectors import LANES
from invarlab_features.engine.winograd import Tiling
from invarlab_features.extraction.cpu_kernels import padded_rows

# Tiles of 4 x 4 outputs. Larger ones save more, but their error would add up over a deep network.
SPAN = 6
# With fewer channels the transforms cost more than they save, and with fewer rows the weights do.
MIN_CHANNELS, MIN_SIZE = 32, 12
# The transformed inputs of one product, if it has enough tiles to repay reading its weights.
POINT_BYTES, MIN_TILES = 256 << 10, 48


def suits(weight: Tensor, shape: tuple[int, ...]) -> bool:
    channels_fit = all(n >= MIN_CHANNELS and n % LANES == 0 for n in weight.shape[:2])
    return channels_fit and weight.shape[2:] == (3, 3) and shape[2] == shape[3] >= MIN_SIZE


class Winograd:
    def __init__(self, weight: Tensor, bias: Tensor | None, size: int) -> None:
        channels, in_channels = weight.shape[:2]
        self._tiling = tiling = Tiling(
            Stage("", in_channels, size, channels, 3, 1, 1, 1, False), SPAN
        )
        self._bias = np.zeros(channels, np.float32) if bias is None else bias.numpy()
        self._spread, self._collect = as_tuples(tiling.spread), as_tuples(tiling.collect)
        side = tiling.tiles_per_side
        wanted = max(POINT_BYTES // (4 * SPAN**2 * in_channels), MIN_TILES)
        # Rows of tiles in one product.
        self._rows = -(-side // max(side * side // wanted, 1))
        transformed = tiling.transform_kernel(weight.numpy(), "cpu")
        self._multiply = prepare_products(transformed, self._rows * side)
        self.n_bytes = transformed.nbytes

    def __call__(self, maps: Tensor) -> Tensor:
        """From and to (1, channel, row, column), in channels-last memory."""
        tiling, stage = self._tiling, self._tiling.stage
        inputs = maps[0].permute(1, 2, 0).contiguous().numpy()
        output = torch.empty(1, stage.size, stage.size, stage.channels)
        layer, height = output.numpy(), self._rows * tiling.tile
        grid = (1, self._rows, tiling.tiles_per_side, SPAN, SPAN)
        padded = scratch("padded", (1, height + 2, tiling.padded_size, stage.in_channels))
        points = scratch("points", (*grid, stage.in_channels))
        spread_half = scratch("spread", (SPAN, SPAN, stage.in_channels))
        collect_half = scratch("collect", (SPAN, SPAN, stage.channels))
        for top in range(0, stage.size, height):
            padded_rows(inputs, top - 1, padded[0])
            engine_kernels.spread_tiles(padded, self._spread, tiling.tile, spread_half, points)
            products = self._multiply(torch.from_numpy(points)).contiguous().view(*grid, -1).numpy()
            rows = layer[:, top : top + height]
            engine_kernels.collect_tiles(
                products,
                self._collect,
                self._bias,
                -np.inf,
                collect_half,
                rows,
                0,
                *rows.shape[1:3],
            )
        return output.permute(0, 3, 1, 2)
