"""Grids of grey images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import FigureBase
from numpy.typing import NDArray

from invarlab_analysis.figures import style


def gallery(
    images: NDArray[Any], rows: Sequence[str], columns: Sequence[str], side: float = 0.75
) -> style.Drawing:
    """Of images (rows, columns, size, size), each at most `side` inches; NaN stands for none."""
    side = min(side, (style.WIDTH_INCHES - 0.3) / len(columns))

    def draw(canvas: FigureBase) -> None:
        # One image of them all: an axes for each would take far longer to lay out.
        size, gap = images.shape[-1], images.shape[-1] // 25
        spaced = np.pad(
            images.astype(float), [(0, 0), (0, 0), (gap, gap), (gap, gap)], constant_values=np.nan
        )
        pitch = size + 2 * gap
        axes = canvas.add_subplot(frame_on=False)
        axes.imshow(np.block([list(row) for row in spaced]), cmap="gray", vmin=0, vmax=255)
        axes.set_xticks(pitch * (np.arange(len(columns)) + 0.5), columns, fontsize=7.5)
        axes.set_yticks(pitch * (np.arange(len(rows)) + 0.5), rows, rotation=90, va="center")
        axes.tick_params(length=0, labeltop=True, labelbottom=False, pad=2)
        for row, column in np.argwhere(np.isnan(spaced[:, :, gap, gap])):
            axes.text(
                pitch * (column + 0.5),
                pitch * (row + 0.5),
                "no units",
                ha="center",
                color=style.GREY,
            )

    return style.Drawing(side * len(rows) + 0.25, draw)
