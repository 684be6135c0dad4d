"""The object in an image: a cut-out, what lies on a uniform background, or a round window."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from invarlab_core.errors import InputError
from invarlab_renderer.transformed.effects import Viewpoint
from invarlab_renderer.transformed.matte import TOLERANCE, Pixels, without_background
from invarlab_renderer.transformed.placing import Sprite

_WORKING_SIDE = 2048
# Shares of the image's border. A portrait's shoulders take up to a third.
_UNIFORM_BORDER = 2 / 3
_TRANSPARENT_BORDER = 0.1
_FAINT = 8
_FULL_BOX = 0.98
_APERTURE_RAMP = 0.2  # of the radius
_MARGIN = 4  # of a sprite, for what the resizing spreads beyond the circle

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class ImageObject:
    image: Image.Image
    """RGBa: colours are multiplied by the opacity."""
    box: Box
    """The object turns about its centre."""
    radius: float
    treatment: str

    def sprite(self, viewpoint: Viewpoint, diameter: float) -> Sprite:
        side = math.ceil(diameter) + 2 * _MARGIN
        half = self.radius * side / diameter
        x, y = (self.box[0] + self.box[2]) / 2, (self.box[1] + self.box[3]) / 2
        left, top = math.floor(x - half), math.floor(y - half)
        square = self.image.crop((left, top, math.ceil(x + half), math.ceil(y + half)))
        within = (x - half - left, y - half - top, x + half - left, y + half - top)
        sprite = np.asarray(square.resize((side, side), Image.Resampling.BICUBIC, within))
        if self.treatment != "aperture":
            return sprite
        offsets = (np.arange(side, dtype=np.float32) - (side - 1) / 2) / (diameter / 2)
        inward = ((1 - np.hypot(offsets, offsets[:, None])) / _APERTURE_RAMP).clip(0, 1)
        window: NDArray[np.float32] = np.sin(np.pi / 2 * inward) ** 2
        return np.asarray(np.rint(sprite * window[..., None]), np.uint8)


def find_object(image: Image.Image, aperture: str) -> ImageObject:
    """`image` is L, RGB or RGBA."""
    image = image.reduce(math.ceil(max(image.size) / _WORKING_SIDE))
    whole = (0, 0, *image.size)
    treatment, rgba = _isolated(image) if aperture != "always" else ("", None)
    if rgba is None:
        premultiplied = image.convert("RGBA").convert("RGBa")
        if aperture == "never":
            return ImageObject(premultiplied, whole, math.hypot(*image.size) / 2, "whole")
        return _in_aperture(premultiplied, whole)

    covered = rgba[..., 3] > _FAINT
    rows, columns = np.flatnonzero(covered.any(axis=1)), np.flatnonzero(covered.any(axis=0))
    if not len(rows):
        raise InputError("is blank, so it has no object to transform; remove it")
    left, top, right, bottom = map(int, (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))
    premultiplied = Image.frombytes("RGBa", image.size, rgba.tobytes())
    # A photograph between bars is no object, and its outline must not turn.
    spans = right - left == image.width or bottom - top == image.height
    if aperture == "auto" and spans and covered[top:bottom, left:right].mean() > _FULL_BOX:
        return _in_aperture(premultiplied, (left, top, right, bottom))
    radius = _radius(covered[top:bottom, left:right])
    return ImageObject(premultiplied, (left, top, right, bottom), radius, treatment)


def _isolated(image: Image.Image) -> tuple[str, Pixels | None]:
    if image.mode == "RGBA":
        rgba = np.asarray(image.convert("RGBa"))
        if np.mean(_border(rgba)[:, 3] <= _FAINT) >= _TRANSPARENT_BORDER:
            return "alpha", rgba
        return "", None
    rgb = np.asarray(image.convert("RGB"))
    border = _border(rgb)
    colour = np.median(border, axis=0).round()
    if np.mean(np.abs(border - colour).max(axis=1) <= TOLERANCE) >= _UNIFORM_BORDER:
        return "background_removed", without_background(rgb, colour.astype(np.uint8))
    return "", None


def _in_aperture(image: Image.Image, box: Box) -> ImageObject:
    return ImageObject(image, box, min(box[2] - box[0], box[3] - box[1]) / 2, "aperture")


def _border(pixels: Pixels) -> Pixels:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _radius(covered: NDArray[np.bool_]) -> float:
    """From the centre to the farthest corner of a covered pixel."""
    height, width = covered.shape
    rows = np.flatnonzero(covered.any(axis=1))
    gaps = np.minimum(covered.argmax(axis=1), covered[:, ::-1].argmax(axis=1))[rows]
    return float(np.hypot(width / 2 - gaps, np.abs(rows + 0.5 - height / 2) + 0.5).max())
