"""The scrambled control: an object's parts without its shape."""

import numpy as np

from invarlab_core.specs.stimuli import Scramble
from invarlab_renderer.stimuli.draws import random_words
from invarlab_renderer.stimuli.raster import Layer


def scramble_tiles(layer: Layer, rule: Scramble, seed: int) -> Layer:
    """Keeps a share of the object's tiles in place and swaps all other tiles in random pairs.

    Tiles are equal squares in a centred grid. The rim outside the grid stays, and so does the one
    tile that an odd number leaves without a partner.
    """
    count, side = rule.tiles, len(layer) // rule.tiles
    rim = (len(layer) - count * side) // 2
    grid = (slice(rim, rim + count * side),) * 2
    tiles = layer[grid].reshape(count, side, count, side).swapaxes(1, 2).reshape(-1, side, side)
    keep_order, pair_order = (
        random_words(seed, 2 * len(tiles)).reshape(2, -1).argsort(kind="stable")
    )

    is_object = (tiles >= 0).sum(axis=(1, 2)) / side**2 > rule.min_cover
    stays = np.zeros(len(tiles), bool)
    stays[keep_order[is_object[keep_order]][: int(rule.keep * is_object.sum() + 0.5)]] = True
    moving = pair_order[~stays[pair_order]]
    pairs = moving[: len(moving) // 2 * 2].reshape(-1, 2)
    source = np.arange(len(tiles))
    source[pairs] = pairs[:, ::-1]
    swapped = tiles[source].reshape(count, count, side, side)

    scrambled = layer.copy()
    scrambled[grid] = swapped.swapaxes(1, 2).reshape(count * side, -1)
    return scrambled
