"""The one way in which image files are opened."""

import io
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError
from PIL.TiffImagePlugin import (
    BITSPERSAMPLE,
    PHOTOMETRIC_INTERPRETATION,
    SAMPLEFORMAT,
    TiffImageFile,
)

from invarlab_core.errors import InputError
from invarlab_renderer.images.stand_ins import stand_in

# Pillow knows more formats, and hands some of them to other programs.
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "PPM")
SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif"),
    *(".ppm", ".pgm", ".pbm", ".pnm"),
}
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, LookupError, TypeError, RuntimeError)
_PIXELS_IN_FLIGHT = 100_000_000

# INVARLAB_MAX_PIXELS stands in for Pillow's own limit, which an operator could not raise.
Image.MAX_IMAGE_PIXELS = None
# Of 16 MiB each, kept for the next image. New pages would add half to a JPEG's decoding.
Image.core.set_blocks_max(16)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Decoded:
    image: Image.Image
    """Upright, in the file's own mode."""
    bits: int
    """Of a sample in the file. Pillow keeps only the top eight of a colour."""
    zero_is_white: bool
    turned: bool


class _PixelBudget:
    """Bounds the memory of all threads together. An image over the budget is decoded alone."""

    def __init__(self) -> None:
        self._turn = threading.Lock()  # or small images would keep a large one waiting for ever
        self._freed = threading.Condition()
        self._held = 0

    @contextmanager
    def holding(self, pixels: int) -> Iterator[None]:
        with self._turn, self._freed:
            self._freed.wait_for(lambda: not self._held or self._held + pixels <= _PIXELS_IN_FLIGHT)
            self._held += pixels
        try:
            yield
        finally:
            with self._freed:
                self._held -= pixels
                self._freed.notify()


_budget = _PixelBudget()


@contextmanager
def decoded(data: bytes | memoryview, max_pixels: int, rough: bool = False) -> Iterator[Decoded]:
    """An InputError's message goes on from the file's name, as in "... cannot be read".

    With `rough`, the image shows the file's faults and conversions, but not its picture.
    """
    with _naming_damage():
        image = Image.open(file := io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > max_pixels:
            raise InputError(
                f"has {image.width} x {image.height} pixels, over the limit of {max_pixels:,} "
                "(INVARLAB_MAX_PIXELS)"
            )
        if _has_more_pictures(image):
            raise InputError("is an animation or a stack; save each frame as a file of its own")
        if rough:
            image = Image.open(io.BytesIO(stand_in(image, file)), formats=FORMATS)
    with _budget.holding(image.width * image.height):
        with _naming_damage():
            if rough:
                image.draft(None, (1, 1))
            bits = _bits(image)
            tags = image.tag_v2 if isinstance(image, TiffImageFile) else {}
            zero_is_white = tags.get(PHOTOMETRIC_INTERPRETATION) == 0
            turned = image.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
            ImageOps.exif_transpose(image, in_place=True)
        yield Decoded(image, bits, zero_is_white, turned)


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise InputError(
            f"is none of {', '.join(FORMATS)}, or a kind that cannot be read; save it as PNG"
        ) from None
    except (*_DAMAGE, struct.error) as error:
        raise InputError(f"cannot be read: {error}") from error


def _has_more_pictures(image: Image.Image) -> bool:
    """A camera's JPEG, and a TIFF, may hold previews of their one picture."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return False
    if not isinstance(image, TiffImageFile):
        return True
    previews = [
        page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1
        for page in ImageSequence.Iterator(image)
    ]
    image.seek(0)
    return not all(previews[1:])


def _bits(image: Image.Image) -> int:
    if isinstance(image, TiffImageFile):
        is_signed = image.tag_v2.get(SAMPLEFORMAT) == (2,)
        return int(max(image.tag_v2.get(BITSPERSAMPLE, (1,)))) - is_signed
    if image.mode == "F":
        return 32
    is_deep_png = image.format == "PNG" and ";16" in str(image.tile[0].args)  # type: ignore[attr-defined]
    return 16 if is_deep_png or image.mode.startswith("I") else 8
