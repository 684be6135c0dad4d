"""Any mode and depth as 8-bit grey, RGB or RGBA."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageCms

from invarlab_core.errors import InputError
from invarlab_core.pixels import GREY
from invarlab_renderer.images.decoding import Decoded


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    """L or RGB, or RGBA if any pixel is transparent."""
    conversions: list[str]
    brightest: int | None
    """The highest 8-bit level, where white was assumed for a file that may hold 12-bit data."""


def eight_bit(source: Decoded, white_level: float | None) -> Picture:
    """Grey and RGB values stay as stored, whatever profile they have: so experiments show them,
    and so networks were trained."""
    image, conversions = source.image, []
    profile = image.info.get("icc_profile")
    if source.turned:
        conversions.append("turned upright")
    if source.bits > 8:
        conversions.append("scaled to 8 bits")
    if is_deep_grey(image):
        image = _scaled(source, white_level)
    elif source.bits > 8 and white_level not in (None, 65535):
        raise InputError(
            "has 16-bit colour, and white_level applies only to grey; save it with its values "
            "scaled to the full 8 or 16 bits"
        )
    elif image.mode in ("CMYK", "LAB"):
        conversions.append(f"converted from {image.mode}")
        if profile and image.mode == "CMYK":
            image = _through_profile(image, profile)
    elif profile:
        conversions.append("values used as stored, without their colour profile")

    if image.has_transparency_data:
        image = _in_mode(image, "RGBA")
    if image.mode == "RGBA" and image.getchannel("A").getextrema() != (255, 255):
        conversions.append(f"transparency laid on grey {GREY[0]}")
    else:
        image = _in_mode(image, "L" if image.mode in ("1", "L") else "RGB")
    assumed = source.bits > 12 and source.image.mode != "F" and white_level is None
    return Picture(image, conversions, _brightest(image) if assumed else None)


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def on_grey(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image
    colours = _in_mode(image, "RGBA")
    opaque = Image.new("RGB", image.size, GREY)
    opaque.paste(colours, mask=colours)
    return opaque


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)


def _brightest(image: Image.Image) -> int:
    counts = np.reshape(image.histogram(), (-1, 256))[:3]
    return int(np.flatnonzero(counts.any(axis=0))[-1])


def _scaled(source: Decoded, white_level: float | None) -> Image.Image:
    """By one white for all images, since stretching each would change their contrasts."""
    values = np.asarray(source.image)
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise InputError("has pixels that are not finite numbers")
    white = white_level or (1 if source.image.mode == "F" else 2 ** min(source.bits, 16) - 1)
    rounding = white / 510
    if low < -rounding:
        raise InputError(f"has values down to {low:g}; save it with black at 0")
    if high > white + rounding:
        raise InputError(
            f"has values up to {high:g}, and white is {white:g}; give the collection the "
            "`white_level` of its images"
        )
    levels = np.multiply(values, 255 / white, dtype=np.float32)
    grey = np.rint(levels, out=levels).clip(0, 255, out=levels).astype(np.uint8)
    image = Image.fromarray(~grey if source.zero_is_white else grey)
    if (transparent := source.image.info.get("transparency")) is not None:
        image.putalpha(Image.fromarray(values != transparent))
    return image


def _through_profile(image: Image.Image, profile: bytes) -> Image.Image:
    """Inks mean no colour without their profile."""
    try:
        inks, screen = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        return ImageCms.ImageCmsTransform(
            inks, ImageCms.ImageCmsProfile(screen), "CMYK", "RGB"
        ).apply(image)
    except (OSError, ValueError) as error:
        raise InputError(f"has a CMYK profile that cannot be used: {error}") from error
