"""Bringing an image to a network's size, in the same way in every service."""

from PIL import Image, ImageOps

GREY = (128, 128, 128)
_FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


def squared(image: Image.Image, size: int, interpolation: str, fit: str = "stretch") -> Image.Image:
    """Pillow's antialiased filters are those with which published weights were trained."""
    if fit == "pad":
        return ImageOps.pad(image, (size, size), _FILTERS[interpolation], GREY)
    if fit == "crop":
        return ImageOps.fit(image, (size, size), _FILTERS[interpolation])
    return image.resize((size, size), _FILTERS[interpolation])
