"""The Fourier amplitude of a user's photograph."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from invarlab_core.errors import InputError
from invarlab_core.store import Store, upload_key
from invarlab_renderer.images.colours import is_deep_grey, on_grey
from invarlab_renderer.images.decoding import decoded

_FIELD = "recipe.background.photograph"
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
        with decoded(data, max_pixels) as source:
            square = ImageOps.fit(_grey(source.image), (size, size), Image.Resampling.LANCZOS)
    except InputError as error:
        raise InputError(f"{name} {error}", _FIELD) from error

    grey = np.asarray(square, np.float64)
    if not np.isfinite(grey).all():
        raise InputError(f"{name} has pixels that are not finite numbers", _FIELD)
    if np.ptp(grey) <= _FLAT * np.abs(grey).max():
        raise InputError(f"the central square of {name} is flat, so it has no spectrum", _FIELD)
    return np.abs(np.fft.fft2(grey))


def _grey(image: Image.Image) -> Image.Image:
    """Floating-point grey on the file's own scale, which the background's s.d. later replaces."""
    if is_deep_grey(image):
        return Image.fromarray(np.asarray(image, np.float32))
    return on_grey(image.convert("RGBA")).convert("F")
