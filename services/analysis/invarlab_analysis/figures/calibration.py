"""What the recipe holds equal between classes, and what it leaves to differ."""

import numpy as np
import pandas as pd
from matplotlib.figure import FigureBase

from invarlab_analysis.figures import style

_MEASURES = {
    "luminance": ("Luminance\n(mean grey)", (0, 255)),
    "contrast": ("Contrast\n(s.d. of grey)", (0, 100)),
    "object_x": ("Object x\n(share of frame)", (0, 1)),
    "object_y": ("Object y\n(share of frame)", (0, 1)),
    "object_area": ("Object area\n(share of frame)", (0, None)),
    "pixel_correlation": ("Pixel correlation\nwithin class", None),
}


def calibration_figure(calibration: pd.DataFrame) -> style.Drawing:
    """Of one set's rows: a dot for each class and level."""
    classes = list(dict.fromkeys(calibration["class"]))

    def draw(canvas: FigureBase) -> None:
        row_of_axes = canvas.subplots(1, len(_MEASURES), sharey=True)
        for axes, (column, (label, limits)) in zip(row_of_axes, _MEASURES.items(), strict=True):
            for scrambled, rows in calibration.groupby("scrambled"):
                axes.plot(
                    rows[column].astype(float),
                    [classes.index(name) for name in rows["class"]],
                    "x" if scrambled else "o",
                    color=style.ORANGE if scrambled else style.BLUE,
                    markersize=3.5,
                    label="scrambled" if scrambled else "intact",
                )
            axes.set(xlabel=label, xlim=limits)
            axes.locator_params(axis="x", nbins=2)
        row_of_axes[0].set_yticks(np.arange(len(classes)), classes)
        row_of_axes[0].invert_yaxis()
        style.legend_below(canvas)

    return style.Drawing(1 + 0.17 * len(classes), draw)
