"""Bringing an image to a network's size, in the same way in every service."""

from PIL import Image, ImageOps

GREY = (128, 128, 128)
_FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


def squared(image: Image.Image, size: int, interpolation: str, fit: str = "stretch") -> Image.Image:
    """Pillow's antialiased filters are those with which published weights were trained."""
    if fit == "pad":
        # ImageOps.pad would round the short side of a thin image to nothing.
        width, height = (max(round(side / max(image.size) * size), 1) for side in image.size)
        padded = Image.new(image.mode, (size, size), GREY[: len(image.getbands())])
        inner = image.resize((width, height), _FILTERS[interpolation])
        padded.paste(inner, (round((size - width) / 2), round((size - height) / 2)))
        return padded
    if fit == "crop":
        return ImageOps.fit(image, (size, size), _FILTERS[interpolation])
    return image.resize((size, size), _FILTERS[interpolation])
