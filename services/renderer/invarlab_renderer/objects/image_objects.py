"""The object in an image: a cut-out, what lies on a uniform background, or a round window."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from invarlab_core.errors import InputError
from invarlab_core.pixels import GREY
from invarlab_renderer.collections.stored_images import StoredImage, StoredImages
from invarlab_renderer.objects.matte import TOLERANCE, Pixels, differences, without_background
from invarlab_renderer.objects.placing import Sprite
from invarlab_renderer.scene import Viewpoint

TREATMENT_FIELD = ("treatment", "U20")  # of a shard

_WORKING_SIDE = 2048
# Shares of the image's border. A portrait's shoulders take up to a third.
_UNIFORM_BORDER = 2 / 3
_TRANSPARENT_BORDER = 0.1
_FAINT, _HALF = 8, 127  # opacities
_FULL_BOX = 0.95
_APERTURE_RAMP = 0.2  # of the radius
_MARGIN = 4  # of a sprite, for what the resizing spreads beyond the circle

Box = tuple[int, int, int, int]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class ImageObject:
    rgba: Pixels
    """Colours are multiplied by the opacity."""
    box: Box
    """The object turns about its centre."""
    radius: float
    treatment: str

    def sprite(self, viewpoint: Viewpoint, diameter: float) -> Sprite:
        side = math.ceil(diameter) + 2 * _MARGIN
        half = self.radius * side / diameter
        x, y = (self.box[0] + self.box[2]) / 2, (self.box[1] + self.box[3]) / 2
        left, top = math.floor(x - half), math.floor(y - half)
        height, width, _ = self.rgba.shape
        image = Image.frombytes("RGBa", (width, height), self.rgba.data)
        square = image.crop((left, top, math.ceil(x + half), math.ceil(y + half)))
        within = (x - half - left, y - half - top, x + half - left, y + half - top)
        sprite = np.asarray(square.resize((side, side), Image.Resampling.BICUBIC, within))
        if self.treatment != "aperture":
            return sprite
        offsets = (np.arange(side, dtype=np.float32) - (side - 1) / 2) / (diameter / 2)
        inward = ((1 - np.hypot(offsets, offsets[:, None])) / _APERTURE_RAMP).clip(0, 1)
        window: NDArray[np.float32] = np.sin(np.pi / 2 * inward) ** 2
        return np.asarray(np.rint(sprite * window[..., None]), np.uint8)


def load_object(images: StoredImages, entry: StoredImage, aperture: str) -> ImageObject:
    with images.opened(entry, *images.files([entry])) as image:
        return _find_object(image, aperture)


def _find_object(image: Image.Image, aperture: str) -> ImageObject:
    """`image` is L, RGB or RGBA."""
    image = image.reduce(math.ceil(max(image.size) / _WORKING_SIDE))
    own = np.asarray(image.convert("RGBA").convert("RGBa"))
    found = None if aperture == "always" else _isolated(own, image.mode == "RGBA")
    if found:
        treatment, rgba, covered = found
        if not covered.any():
            raise InputError("is blank, so it has no object to transform; remove it")
        left, top, right, bottom = box = _box(covered)
        if aperture == "never" or not _shows_its_frame(covered, box, treatment):
            return ImageObject(rgba, box, _radius(covered[top:bottom, left:right]), treatment)
    if aperture == "never":
        return ImageObject(own, (0, 0, *image.size), math.hypot(*image.size) / 2, "whole")
    left, top, right, bottom = box = _between_bars(own)
    return ImageObject(own, box, min(right - left, bottom - top) / 2, "aperture")


def _isolated(rgba: Pixels, has_alpha: bool) -> tuple[str, Pixels, Mask] | None:
    border = np.concatenate([rgba[0], rgba[-1], rgba[:, 0], rgba[:, -1]])
    if has_alpha:
        is_cut_out = np.mean(border[:, 3] <= _FAINT) >= _TRANSPARENT_BORDER
        return ("alpha", rgba, rgba[..., 3] > _FAINT) if is_cut_out else None
    colour = np.median(border, axis=0).round().astype(np.uint8)
    distance = differences(border[None], colour)
    if np.mean(distance <= TOLERANCE) < _UNIFORM_BORDER:
        return None
    # What was drawn on our own grey, such as a Gabor patch, must look as it did. On any other
    # background, faint specks are noise and must not set the object's size.
    is_drawn = tuple(colour[:3]) == GREY and bool(np.mean(distance == 0) >= _UNIFORM_BORDER)
    cut = without_background(rgba, colour, keep_faint=is_drawn)
    return "background_removed", cut, cut[..., 3] > (_FAINT if is_drawn else _HALF)


def _shows_its_frame(covered: Mask, box: Box, treatment: str) -> bool:
    """A photograph between bars, or a close-up that runs out through a corner."""
    left, top, right, bottom = box
    spans = [right - left == covered.shape[1], bottom - top == covered.shape[0]]
    if any(spans) and covered[top:bottom, left:right].mean() > _FULL_BOX:
        return True
    # An object that touches all four sides was only trimmed.
    in_a_corner = covered[[0, 0, -1, -1], [0, -1, 0, -1]].any()
    return treatment != "alpha" and bool(in_a_corner) and not all(spans)


def _between_bars(rgba: Pixels) -> Box:
    corners = rgba[[0, 0, -1, -1], [0, -1, 0, -1]]
    if differences(corners[None], corners[0]).max() <= TOLERANCE:
        picture = differences(rgba, corners[0]) > TOLERANCE
        if picture.any():
            left, top, right, bottom = box = _box(picture)
            if picture[top:bottom, left:right].mean() > _FULL_BOX:
                return box
    return 0, 0, rgba.shape[1], rgba.shape[0]


def _box(covered: Mask) -> Box:
    rows, columns = np.flatnonzero(covered.any(axis=1)), np.flatnonzero(covered.any(axis=0))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def _radius(covered: Mask) -> float:
    """From the centre to the farthest corner of a covered pixel."""
    height, width = covered.shape
    rows = np.flatnonzero(covered.any(axis=1))
    gaps = np.minimum(covered.argmax(axis=1), covered[:, ::-1].argmax(axis=1))[rows]
    return float(np.hypot(width / 2 - gaps, np.abs(rows + 0.5 - height / 2) + 0.5).max())
