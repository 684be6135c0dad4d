"""How one object is shown, whether it is a mesh or comes from an image."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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

    def seen(self, **angles: float) -> "Scene":
        return replace(self, viewpoint=replace(self.viewpoint, **angles))
