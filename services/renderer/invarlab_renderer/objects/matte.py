"""Cutting an object from the uniform background that it was saved on."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

# Differences are in grey levels, in the channel that differs most.
TOLERANCE = 8
_FLAT = 1
# JPEG's ripples beside an object stay nearly transparent.
_LEAST_EDGE = 48
_REACH = 2


def without_background(rgb: Pixels, colour: Pixels, keep_faint: bool) -> Pixels:
    """From opaque (height, width, 4) pixels to ones with colours multiplied by the opacity.

    Background is what has its colour and is connected to the border, or to a flat patch of it, as
    inside a handle. On white or black a flat patch stays, since it may be a highlight or a shadow.
    With `keep_faint`, what differs slightly from the background stays, nearly transparent.
    """
    has_holes = bool(colour[:3].min() < 255 - TOLERANCE and colour[:3].max() > TOLERANCE)
    distance = differences(rgb, colour)
    rgba = np.zeros((*distance.shape, 4), np.uint8)
    _unmix(rgb, colour, distance, _flood(distance, has_holes), keep_faint, rgba)
    return rgba


@njit(nogil=True, cache=True)
def differences(rgb: Pixels, colour: Pixels) -> Pixels:
    distance = np.empty(rgb.shape[:2], np.uint8)
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            most = 0
            for channel in range(len(colour)):
                level, own = rgb[y, x, channel], colour[channel]
                most = max(most, max(level, own) - min(level, own))
            distance[y, x] = most
    return distance


@njit(nogil=True, cache=True)
def _largest_near(values: Pixels, y: int, x: int) -> int:
    largest = 0
    for row in range(max(y - _REACH, 0), min(y + _REACH + 1, values.shape[0])):
        for column in range(max(x - _REACH, 0), min(x + _REACH + 1, values.shape[1])):
            largest = max(largest, values[row, column])
    return largest


@njit(nogil=True, cache=True)
def _flood(distance: Pixels, has_holes: bool) -> Pixels:
    """1 for background."""
    height, width = distance.shape
    background = np.zeros((height, width), np.uint8)
    waiting = np.empty((height * width, 2), np.int32)
    for y in range(height):
        for x in range(width):
            if background[y, x] or distance[y, x] > TOLERANCE:
                continue
            on_border = min(y, x, height - 1 - y, width - 1 - x) == 0
            if not (on_border or (has_holes and _largest_near(distance, y, x) <= _FLAT)):
                continue
            background[y, x], waiting[0, 0], waiting[0, 1], count = 1, y, x, 1
            while count:
                count -= 1
                row, column = waiting[count, 0], waiting[count, 1]
                for down, right in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                    v, u = row + down, column + right
                    inside = 0 <= v < height and 0 <= u < width
                    if inside and not background[v, u] and distance[v, u] <= TOLERANCE:
                        background[v, u], waiting[count, 0], waiting[count, 1] = 1, v, u
                        count += 1
    return background


@njit(nogil=True, cache=True)
def _unmix(
    rgb: Pixels,
    colour: Pixels,
    distance: Pixels,
    background: Pixels,
    keep_faint: bool,
    rgba: Pixels,
) -> None:
    """A pixel at the outline is part background, which would show as a halo on another one."""
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            if background[y, x] and not (keep_faint and distance[y, x]):
                continue
            opacity = 1.0
            if _largest_near(background, y, x):
                opacity = distance[y, x] / max(_largest_near(distance, y, x), _LEAST_EDGE)
            for channel in range(3):
                own = rgb[y, x, channel] - (1 - opacity) * colour[channel]
                rgba[y, x, channel] = np.rint(min(max(own, 0), 255 * opacity))
            rgba[y, x, 3] = np.rint(255 * opacity)
