"""The Fourier amplitude of a user's photograph."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from invarlab_core.errors import InputError
from invarlab_core.store import Store, upload_key

_FIELD = "recipe.background.photograph"
# Pillow knows more formats, and hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "PPM")
_BEHIND_TRANSPARENCY = (128, 128, 128)
_FLAT = 1e-6  # float32 resampling leaves ripples below this share of the brightest level


def photograph_amplitude(
    store: Store, upload: str, size: int, max_pixels: int
) -> NDArray[np.float64]:
    """(size, size) amplitudes, in FFT order, of the photograph's central square."""
    name = f"the background photograph {upload}"
    try:
        data = store.get(upload_key(upload))
    except FileNotFoundError:
        raise InputError(f"{name} has not been uploaded", _FIELD) from None
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise InputError(
                    f"{name} has {image.width} x {image.height} pixels, "
                    f"over the limit of {max_pixels:,} (INVARLAB_MAX_PIXELS)",
                    _FIELD,
                )
            square = ImageOps.fit(_upright_grey(image), (size, size), Image.Resampling.LANCZOS)
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is too large (INVARLAB_MAX_PIXELS): {error}", _FIELD) from error
    except UnidentifiedImageError:
        raise InputError(f"{name} is none of {', '.join(_FORMATS)}", _FIELD) from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{name} cannot be read: {error}", _FIELD) from error

    grey = np.asarray(square, np.float64)
    if not np.isfinite(grey).all():
        raise InputError(f"{name} has pixels that are not finite numbers", _FIELD)
    if np.ptp(grey) <= _FLAT * np.abs(grey).max():
        raise InputError(f"the central square of {name} is flat, so it has no spectrum", _FIELD)
    return np.abs(np.fft.fft2(grey))


def _upright_grey(image: Image.Image) -> Image.Image:
    """Floating-point grey on the file's own scale, which the background's s.d. later replaces."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(np.asarray(image, np.float32))
    colours = image.convert("RGBA")
    opaque = Image.new("RGB", image.size, _BEHIND_TRANSPARENCY)
    opaque.paste(colours, mask=colours)
    return opaque.convert("F")
