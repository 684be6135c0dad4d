"""A labelled grid of images, as a PNG."""

import importlib.metadata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from invarlab_renderer.images.png import png

MAX_ROWS = 24
MAX_COLUMNS = 13
_CELL = 112
_GAP = 4
_CAPTION = 18
_MARGIN = 132
_INK, _PAPER = "#202020", "white"

Cell = tuple[str, NDArray[np.uint8]]


def thumbnail(image: NDArray[np.uint8], side: int = _CELL) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.LANCZOS))


def spread(n_levels: int) -> set[int]:
    """As many levels as the sheet has room for, evenly from the first to the last."""
    return {round(column * (n_levels - 1) / (MAX_COLUMNS - 1)) for column in range(MAX_COLUMNS)}


def draw_contact_sheet(rows: Sequence[tuple[Sequence[str], Sequence[Cell]]], note: str) -> bytes:
    """Each row is the lines of its label, and its thumbnails with their captions."""
    across, down = _CELL + _GAP, _CELL + _CAPTION + _GAP
    width = _MARGIN + across * max(len(cells) for _, cells in rows)
    mode = "RGB" if rows[0][1][0][1].ndim == 3 else "L"
    sheet = Image.new(mode, (width, _GAP + down * len(rows) + _CAPTION * bool(note)), _PAPER)
    draw = ImageDraw.Draw(sheet)
    large, small = _font(15), _font(11)

    def write(
        text: str, x: float, y: float, room: int, anchor: str, font: ImageFont.FreeTypeFont = small
    ) -> None:
        draw.text((x, y), _shortened(text, font, room), _INK, font, anchor)

    for row, (label, cells) in enumerate(rows):
        top = _GAP + row * down
        for line, text in enumerate(label):
            y = top + _CELL / 2 + (line - (len(label) - 1) / 2) * _CAPTION
            write(text, _MARGIN - 2 * _GAP, y, _MARGIN - 3 * _GAP, "rm", small if line else large)
        for column, (caption, image) in enumerate(cells):
            left = _MARGIN + column * across
            sheet.paste(Image.fromarray(image), (left, top))
            write(caption, left + _CELL / 2, top + _CELL + _CAPTION / 2, _CELL, "mm")
    write(note, _GAP, sheet.height - _CAPTION / 2, width - 2 * _GAP, "lm")
    return png(np.asarray(sheet))


def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font has no accents. Matplotlib ships one that has, and need not be imported."""
    matplotlib = importlib.metadata.distribution("matplotlib")
    path = matplotlib.locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size)


def _shortened(text: str, font: ImageFont.FreeTypeFont, room: int) -> str:
    """Cuts from the middle, since names tend to differ at their end."""
    shown, keep = text, min(len(text) // 2, 40)
    while font.getlength(shown) > room and keep > 1:
        keep -= 1
        shown = f"{text[:keep]}…{text[-keep:]}"
    return shown
