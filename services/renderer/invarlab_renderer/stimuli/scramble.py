"""The scrambled control: an object's parts without its shape."""

import math

import numpy as np

from invarlab_core.specs.stimuli import Scramble
from invarlab_renderer.objects.planes import Planes, outline
from invarlab_renderer.scene import Scene
from invarlab_renderer.stimuli.draws import random_words


def scramble_tiles(planes: Planes, scene: Scene, rule: Scramble, seed: int) -> Planes:
    """Keeps a share of the object's tiles in place and swaps all other tiles in random pairs.

    Tiles are equal squares in an upright grid on the circle around the object, so that a twin has
    its object's place and extent, and is cut as finely at any size. Where the frame has no room for
    all of the grid, the rim outside it stays. So does a tile that is left without a partner.
    """
    size, count = planes.shape[1], rule.tiles
    side = min(math.ceil(scene.diameter * size / count), size // count)
    spare = size - count * side
    top, left = (min(max(int(spare / 2 + by * size), 0), spare) for by in (-scene.up, scene.right))
    grid = np.s_[:, top : top + count * side, left : left + count * side]
    tiles = planes[grid].reshape(-1, count, side, count, side).swapaxes(2, 3)
    tiles = tiles.reshape(-1, count**2, side, side)
    keep_order, pair_order = random_words(seed, 2 * count**2).reshape(2, -1).argsort(kind="stable")

    is_object = (outline(tiles) >= 0).sum(axis=(1, 2)) / side**2 > rule.min_cover
    stays = np.zeros(count**2, bool)
    stays[keep_order[is_object[keep_order]][: int(rule.keep * is_object.sum() + 0.5)]] = True
    moving = pair_order[~stays[pair_order]]
    pairs = moving[: len(moving) // 2 * 2].reshape(-1, 2)
    source = np.arange(count**2)
    source[pairs] = pairs[:, ::-1]
    swapped = tiles[:, source].reshape(-1, count, count, side, side)

    scrambled = planes.copy()
    scrambled[grid] = swapped.swapaxes(2, 3).reshape(-1, count * side, count * side)
    return scrambled
