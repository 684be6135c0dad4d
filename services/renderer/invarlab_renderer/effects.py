"""What each factor does, in every kind of set. A new one needs an entry in EFFECTS."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

# (size, size, 4): red, green and blue, each multiplied by the opacity, and the opacity; 0 to 255.
# A grey one may have a single colour.
Overlay = NDArray[np.float32]


@dataclass(frozen=True)
class Viewpoint:
    """From where a mesh is seen and lit, in degrees."""

    azimuth: float
    elevation: float
    light: float = 0


@dataclass(frozen=True)
class Scene:
    viewpoint: Viewpoint
    diameter: float
    """Of the circle around the object. Lengths are in frame widths."""
    rotation: float = 0
    right: float = 0
    up: float = 0
    finish: Callable[[Overlay, float], Overlay] | None = None
    """Acts on pixels, given the background's mean. It follows any matching, which would undo it."""


def _with_contrast(contrast: float, overlay: Overlay, mean: float) -> Overlay:
    """Colours move toward the background's mean, and the object hides as much of it as before."""
    grey = overlay[..., -1:] * (np.array([mean] * (overlay.shape[2] - 1) + [255], np.float32) / 255)
    return np.asarray(grey + contrast * (overlay - grey), np.float32)


def _blurred(sd: float, overlay: Overlay, _mean: float) -> Overlay:
    """By its transfer function, since a sampled kernel is too narrow below one pixel."""
    size = len(overlay)
    padded = 32 * math.ceil((size + 5 * sd) / 32)
    gain = np.exp(-2 * (np.pi * sd * np.fft.rfftfreq(padded)) ** 2).astype(np.float32)
    planes: NDArray[np.floating] = overlay.transpose(2, 0, 1)
    for _ in range(2):
        planes = np.fft.irfft(np.fft.rfft(planes, padded) * gain)[..., :size].swapaxes(1, 2)
    return np.ascontiguousarray(planes.transpose(1, 2, 0), np.float32)


def _seen(scene: Scene, **angles: float) -> Scene:
    return replace(scene, viewpoint=replace(scene.viewpoint, **angles))


EFFECTS: dict[str, Callable[[Scene, float], Scene]] = {
    "rotation": lambda scene, level: replace(scene, rotation=level),
    "azimuth": lambda scene, level: _seen(scene, azimuth=level),
    "elevation": lambda scene, level: _seen(scene, elevation=level),
    "light": lambda scene, level: _seen(scene, light=level),
    "x": lambda scene, level: replace(scene, right=level),
    "y": lambda scene, level: replace(scene, up=level),
    "scale": lambda scene, level: replace(scene, diameter=scene.diameter * level),
    "contrast": lambda scene, level: replace(scene, finish=partial(_with_contrast, level)),
    "blur": lambda scene, level: replace(scene, finish=partial(_blurred, level)),
}
