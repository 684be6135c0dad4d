"""Grids of images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import FigureBase
from numpy.typing import NDArray
from PIL import Image

from invarlab_analysis.figures import style


def gallery(
    images: NDArray[Any], rows: Sequence[str], columns: Sequence[str], side: float = 0.75
) -> style.Drawing:
    """Of images (rows, columns, size, size) or with RGB last, each at most `side` inches.

    NaN stands for no image.
    """
    side = min(side, (style.WIDTH_INCHES - 0.3) / len(columns))

    def draw(canvas: FigureBase) -> None:
        # One image of them all: an axes for each would take far longer to lay out.
        size, gap = images.shape[2], images.shape[2] // 25
        margins = [(0, 0), (0, 0), (gap, gap), (gap, gap), (0, 0)]
        levels = np.nan_to_num(images, nan=255).round().astype(np.uint8)
        spaced = np.pad(levels.reshape(*images.shape[:4], -1), margins, constant_values=255)
        sheet = np.vstack([np.hstack(row) for row in spaced])
        pitch = size + 2 * gap
        axes = canvas.add_subplot(frame_on=False)
        # Matplotlib resamples RGBA bytes in single precision, and all else in double.
        axes.imshow(Image.fromarray(sheet.squeeze()).convert("RGBA"))
        axes.set_xticks(pitch * (np.arange(len(columns)) + 0.5), columns, fontsize=7.5)
        axes.set_yticks(pitch * (np.arange(len(rows)) + 0.5), rows, rotation=90, va="center")
        axes.tick_params(length=0, labeltop=True, labelbottom=False, pad=2)
        for row, column in np.argwhere(np.isnan(images.reshape(*images.shape[:2], -1)[..., 0])):
            axes.text(
                pitch * (column + 0.5),
                pitch * (row + 0.5),
                "no units",
                ha="center",
                color=style.GREY,
            )

    return style.Drawing(side * len(rows) + 0.25, draw)
