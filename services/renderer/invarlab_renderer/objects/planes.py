"""An object's luminance apart from its outline and hues, so that only the first is matched."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numba import njit
from numpy.typing import NDArray

from invarlab_renderer.scene import Overlay, Scene
from invarlab_renderer.stimuli.histogram import match_histogram
from invarlab_renderer.stimuli.raster import Layer

# (1, 2 or 5; size, size). First a layer, which is all that a mesh has; then the opacity, 0 to 255;
# then, in colour, how far red, green and blue lie from the layer's grey.
Planes = NDArray[np.int16]

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_HALF_OPAQUE = 128
_USUAL_SHADING_SD = 51


def to_planes(overlay: Overlay, colour: bool) -> Planes:
    opacity = overlay[..., 3]
    shown = opacity >= 0.5
    rgb = (255 * overlay[shown, :3] / opacity[shown, None]).clip(0, 255)
    grey = (rgb * _LUMA).sum(axis=1)
    planes = np.zeros((5 if colour else 2, *opacity.shape), np.int16)
    planes[0] = -1
    planes[0, shown], planes[1, shown] = np.rint(grey), np.rint(opacity[shown])
    if colour:
        planes[2:, shown] = np.rint(rgb.T - grey)
    return planes


def to_overlay(planes: Planes) -> Overlay:
    """From planes in colour."""
    rgb = coloured(planes[0].clip(0).astype(np.uint8), planes[2:].astype(np.float32))
    opacity = planes[1, ..., None].astype(np.float32)
    return np.concatenate([rgb * (opacity / 255), opacity], axis=-1, dtype=np.float32)


def outline(planes: Planes) -> Layer:
    """A layer that leaves out what is less than half opaque."""
    layer: Layer = planes[0] if len(planes) == 1 else (planes[1] >= _HALF_OPAQUE) - np.int16(1)
    return layer


def matched_object(
    draw: Callable[[Scene], Planes], scene: Scene, mean: float, sd: float, seed: int
) -> Planes:
    """Matching keeps only ranks, which most moves of the light leave as they were on a box. So
    the object is matched under the neutral light, and the change in its shading is then added."""
    planes = draw(scene)
    pixels = planes[0].reshape(-1)
    levels = _covered(pixels)
    if not scene.viewpoint.light or not levels.size:
        _set_covered(pixels, match_histogram(levels, mean, sd, seed))
        return planes
    neutral = draw(replace(scene, viewpoint=replace(scene.viewpoint, light=0)))[0, planes[0] >= 0]
    matched = match_histogram(neutral, mean, sd, seed)
    relit = matched + (levels - neutral) * (sd / _USUAL_SHADING_SD)
    # With the mean and s.d. that every matched object has.
    relit = matched.mean() + (relit - relit.mean()) * (matched.std() / (relit.std() or 1))
    _set_covered(pixels, np.rint(relit).clip(0, 255).astype(np.uint8))
    return planes


def paste(planes: Planes, background: Layer) -> None:
    """Lays the object's luminance on the background."""
    if len(planes) == 1:
        _paste(planes[0].reshape(-1), background.reshape(-1))
    else:
        background += np.rint((planes[0] - background) * (planes[1] / 255)).astype(np.int16)


def coloured(grey: NDArray[np.uint8], tints: NDArray[np.float32]) -> NDArray[np.uint8]:
    """(size, size, 3) with this luminance, and the hues of the (3, size, size) tints.

    Where a colour would leave the range it is made paler, since clipping would change both.
    """
    tints = tints - (tints * _LUMA[:, None, None]).sum(axis=0)
    up, down = tints.max(axis=0).clip(1e-6), -tints.min(axis=0).clip(None, -1e-6)
    room = np.minimum((255 - grey) / up, grey / down).clip(None, 1)
    return np.asarray(np.rint(grey + room * tints).transpose(1, 2, 0), np.uint8, order="C")


# NumPy's masks would do for these three, but take a tenth of an image's time.
@njit(nogil=True, cache=True)
def _covered(pixels: Layer) -> Layer:
    levels, count = np.empty(len(pixels), np.int16), np.uint64(0)
    for pixel in range(len(pixels)):
        if pixels[pixel] >= 0:
            levels[count] = pixels[pixel]
            count += np.uint64(1)
    return levels[:count]


@njit(nogil=True, cache=True)
def _set_covered(pixels: Layer, levels: NDArray[np.uint8]) -> None:
    count = np.uint64(0)
    for pixel in range(len(pixels)):
        if pixels[pixel] >= 0:
            pixels[pixel] = levels[count]
            count += np.uint64(1)


@njit(nogil=True, cache=True)
def _paste(pixels: Layer, background: Layer) -> None:
    for pixel in range(len(pixels)):
        background[pixel] = pixels[pixel] if pixels[pixel] >= 0 else background[pixel]
