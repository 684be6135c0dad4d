"""The loops around the matrix products on the CPU. Maps are (image, row, column, channel).

Every channel of every image goes through the same operations in the same order, without
fast-math, so a response does not depend on its neighbours in the batch.
"""

import numpy as np
from numba import njit

from invarlab_features.engine.cpu_vectors import Matrix, multiply_fixed
from invarlab_features.engine.interface import Floats, Images

kernel = njit(nogil=True, cache=True, error_model="numpy")


@kernel
def stack_pixels(images: Images | Floats, stride: int, centre: int, maps: Floats) -> None:
    """Centre the pixels, and make each stride x stride block the channels of one position."""
    n_images, size, _ = images.shape
    for image in range(n_images):
        for y in range(size):
            pixels = images[image, y]
            for phase in range(stride):
                line = maps[image, y // stride, :, y % stride * stride + phase]
                for block, pixel in enumerate(pixels[phase::stride]):
                    line[block] = np.float32(pixel) - np.float32(centre)


@kernel
def spread_tiles(maps: Floats, matrix: Matrix, tile: int, half: Floats, points: Floats) -> None:
    """Transform padded maps to (image, tile row, tile column, span, span, channel)."""
    span = len(matrix)
    for image, tile_row, tile_column in np.ndindex(points.shape[:3]):
        top, left = tile_row * tile, tile_column * tile
        for x in range(span):
            multiply_fixed(matrix, maps[image, top : top + span, left + x], half[:, x])
        for y in range(span):
            multiply_fixed(matrix, half[y], points[image, tile_row, tile_column, y])


@kernel
def collect_tiles(
    products: Floats,
    matrix: Matrix,
    bias: Floats,
    floor: float,
    half: Floats,
    maps: Floats,
    pad: int,
    height: int,
    width: int,
) -> None:
    """Transform back, add the bias and raise to `floor`, into maps that start at `pad`."""
    tile, span = len(matrix), len(matrix[0])
    line = half[tile]
    for image, tile_row, tile_column in np.ndindex(products.shape[:3]):
        top, left = tile_row * tile, tile_column * tile
        for x in range(span):
            multiply_fixed(matrix, products[image, tile_row, tile_column, :, x], half[:, x])
        for y in range(min(tile, height - top)):
            multiply_fixed(matrix, half[y], line)
            for x in range(min(tile, width - left)):
                sums, units = line[x], maps[image, pad + top + y, pad + left + x]
                for channel in range(len(bias)):
                    units[channel] = max(sums[channel] + bias[channel], np.float32(floor))


@kernel
def channels_first(maps: Floats, pad: int, units: Floats) -> None:
    """From maps that start at `pad` to (image, channel, row, column), a row in cache at a time."""
    n_images, n_channels, height, width = units.shape
    for image, y in np.ndindex(n_images, height):
        row = maps[image, pad + y, pad:]
        for channel in range(n_channels):
            line = units[image, channel, y]
            for x in range(width):
                line[x] = row[x, channel]


@kernel
def normalise_and_pool(maps: Floats, scale: float, pooled: Floats, pad: int) -> None:
    """LRN over 5 channels, then max-pooling 3/2, into maps that start at `pad`.

    x / d^0.75 is the fourth root of x^4 / d^3. Taking the root after the maximum gives the same
    result with a quarter of the roots.
    """
    n_images, height, width, n_channels = maps.shape
    squares = np.zeros((width, n_channels + 4), np.float32)
    recent = np.empty((3, width, n_channels), np.float32)
    for image, y in np.ndindex(n_images, height):
        for x in range(width):
            units, square = maps[image, y, x], squares[x]
            for c in range(n_channels):
                square[c + 2] = units[c] * units[c]
        for x in range(width):
            square, fourth = squares[x], recent[y % 3, x]
            for c in range(n_channels):
                total = square[c] + square[c + 1] + square[c + 2] + square[c + 3] + square[c + 4]
                d = np.float32(1) + np.float32(scale) * total
                fourth[c] = square[c + 2] * square[c + 2] / (d * d * d)
        if y >= 2 and y % 2 == 0:
            for x in range((width - 1) // 2):
                out = pooled[image, pad + y // 2 - 1, pad + x]
                for c in range(n_channels):
                    largest = np.float32(0)
                    for row in range(3):
                        for column in range(3):
                            largest = max(largest, recent[row, np.uint64(2 * x + column), c])
                    out[c] = np.sqrt(np.sqrt(largest))
