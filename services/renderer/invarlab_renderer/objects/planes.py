"""An object's luminance apart from its outline and hues, so that only the first is matched."""

from collections.abc import Callable

import numpy as np
from numba import njit
from numpy.typing import NDArray

from invarlab_renderer.scene import Overlay, Scene
from invarlab_renderer.stimuli.histogram import match_covered, match_histogram
from invarlab_renderer.stimuli.raster import Layer

# (1, 2 or 5; size, size). First a layer, which is all that a mesh has; then the opacity, 0 to 255;
# then, in colour, how far red, green and blue lie from the layer's grey.
Planes = NDArray[np.int16]

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_HALF_OPAQUE = 128
_USUAL_SHADING_SD = 51


@njit(nogil=True, cache=True)
def to_planes(overlay: Overlay, colour: bool) -> Planes:
    size, white = len(overlay), np.float32(255)
    planes = np.zeros((5 if colour else 2, size, size), np.int16)
    rgb = np.empty(3, np.float32)
    for y in range(size):
        for x in range(size):
            opacity, grey = overlay[y, x, 3], np.float32(0)
            if opacity < 0.5:
                planes[0, y, x] = -1
                continue
            for channel in range(3):
                rgb[channel] = min(white * overlay[y, x, channel] / opacity, white)
                grey += rgb[channel] * _LUMA[channel]
            planes[0, y, x], planes[1, y, x] = np.rint(grey), np.rint(opacity)
            for channel in range(len(planes) - 2):
                planes[2 + channel, y, x] = np.rint(rgb[channel] - grey)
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
    if not scene.viewpoint.light or not (covered := planes[0] >= 0).any():
        match_covered(planes[0], mean, sd, seed)
        return planes
    neutral = draw(scene.seen(light=0))[0, covered]
    matched = match_histogram(neutral, mean, sd, seed)
    relit = matched + (planes[0, covered] - neutral) * (sd / _USUAL_SHADING_SD)
    # With the mean and s.d. that every matched object has.
    relit = matched.mean() + (relit - relit.mean()) * (matched.std() / (relit.std() or 1))
    planes[0, covered] = np.rint(relit).clip(0, 255)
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


# NumPy's masks would do, but take ten times as long.
@njit(cache=True)
def _paste(pixels: Layer, background: Layer) -> None:
    for pixel in range(len(pixels)):
        background[pixel] = pixels[pixel] if pixels[pixel] >= 0 else background[pixel]
