"""Grids of images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import FigureBase
from numpy.typing import NDArray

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
        coloured = images if images.ndim == 5 else np.repeat(images[..., None], 3, axis=-1)
        margins = [(0, 0), (0, 0), (gap, gap), (gap, gap), (0, 0)]
        spaced = np.pad(coloured / 255, margins, constant_values=np.nan)
        pitch = size + 2 * gap
        axes = canvas.add_subplot(frame_on=False)
        axes.imshow(np.nan_to_num(np.vstack([np.hstack(row) for row in spaced]), nan=1).clip(0, 1))
        axes.set_xticks(pitch * (np.arange(len(columns)) + 0.5), columns, fontsize=7.5)
        axes.set_yticks(pitch * (np.arange(len(rows)) + 0.5), rows, rotation=90, va="center")
        axes.tick_params(length=0, labeltop=True, labelbottom=False, pad=2)
        for row, column in np.argwhere(np.isnan(spaced[:, :, gap, gap, 0])):
            axes.text(
                pitch * (column + 0.5),
                pitch * (row + 0.5),
                "no units",
                ha="center",
                color=style.GREY,
            )

    return style.Drawing(side * len(rows) + 0.25, draw)
