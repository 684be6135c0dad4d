"""Putting an object in the frame, through a filter that no angle or position can tell apart.

Bilinear and bicubic rotation copy pixels at 0 and 90 degrees, and blur them at 45. Here the object
is first drawn at twice the frame's resolution, and every pixel is a Gaussian mean of that drawing.
A Gaussian is round, and one as wide as the drawing's pixels has the same gain wherever it falls
between them.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numba import njit
from numpy.typing import NDArray

from invarlab_renderer.scene import Overlay, Scene, Viewpoint

# An overlay as bytes, OVERSAMPLING times as fine as the frame, with the object's centre at its own.
Sprite = NDArray[np.uint8]
OVERSAMPLING = 2

_TAPS = 8
_PHASES = 1024


def _gaussian_weights() -> NDArray[np.float32]:
    """(phases, taps) for an s.d. of one of the sprite's pixels."""
    phases = (np.arange(_PHASES)[:, None] + 0.5) / _PHASES
    weights = np.exp(-((np.arange(_TAPS) - (_TAPS // 2 - 1) - phases) ** 2) / 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_WEIGHTS = _gaussian_weights()


def placer(draw: Callable[[Viewpoint, float], Sprite], size: int) -> Callable[[Scene], Overlay]:
    """`draw` takes a diameter in pixels. Scenes that only move or turn an object share a sprite."""

    @functools.lru_cache(1)
    def padded(viewpoint: Viewpoint, diameter: float) -> Sprite:
        sprite = draw(viewpoint, diameter * size * OVERSAMPLING)
        return np.pad(sprite, ((_TAPS, _TAPS), (_TAPS, _TAPS), (0, 0)))

    return lambda scene: _place(padded(scene.viewpoint, scene.diameter), scene, size)


def _place(padded_sprite: Sprite, scene: Scene, size: int) -> Overlay:
    """A positive rotation is anticlockwise."""
    angle = math.radians(scene.rotation % 360)
    step = (OVERSAMPLING * math.cos(angle), OVERSAMPLING * math.sin(angle))
    centre = ((size - 1) / 2 + scene.right * size, (size - 1) / 2 - scene.up * size)
    overlay = np.zeros((size, size, 4), np.float32)
    _sample(padded_sprite.reshape(-1), len(padded_sprite), step, centre, _WEIGHTS, overlay)
    return overlay


@njit(nogil=True, cache=True)
def _sample(
    sprite: Sprite,
    side: int,
    step: tuple[float, float],
    centre: tuple[float, float],
    weights: NDArray[np.float32],
    overlay: Overlay,
) -> None:
    cos, sin = step
    first = (side - 1) / 2 - (_TAPS // 2 - 1)
    columns = np.empty(4 * _TAPS, np.float32)
    for row in range(len(overlay)):
        for column in range(len(overlay)):
            right, down = column - centre[0], row - centre[1]
            x, y = first + cos * right - sin * down, first + sin * right + cos * down
            if min(x, y) < 0 or max(x, y) >= side - _TAPS:
                continue
            left, top = int(x), int(y)
            across, along = int((x - left) * _PHASES), int((y - top) * _PHASES)
            for index in range(4 * _TAPS):
                total = np.float32(0)
                for tap in range(_TAPS):
                    at = np.uint64(4 * ((top + tap) * side + left) + index)
                    total += weights[along, tap] * np.float32(sprite[at])
                columns[index] = total
            for channel in range(4):
                total = np.float32(0)
                for tap in range(_TAPS):
                    total += weights[across, tap] * columns[4 * tap + channel]
                overlay[row, column, channel] = total


@njit(nogil=True, cache=True)
def composite(overlay: Overlay, background: NDArray[np.uint8], pixels: NDArray[np.uint8]) -> None:
    """Fills (size, size, 1 or 3) pixels from the overlay and a (size, size) background."""
    for row in range(len(overlay)):
        for column in range(len(overlay)):
            behind = background[row, column] * (1 - overlay[row, column, 3] / 255)
            for channel in range(pixels.shape[2]):
                level = overlay[row, column, channel] + behind
                pixels[row, column, channel] = np.rint(min(max(level, 0), 255))
