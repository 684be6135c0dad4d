"""Preferred feature images, their likeness to stimuli, and their mixes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style
from invarlab_analysis.figures.stimuli import gallery
from invarlab_analysis.stats.arrays import Floats

_CORNERS = np.array([[0, 0], [0.5, 0.866], [1, 0]])


def images_figure(
    images: Mapping[str, Sequence[Floats]], azimuths: Sequence[float]
) -> style.Drawing:
    columns = ["invariant", *(f"specific {azimuth:g}°" for azimuth in azimuths)]
    return gallery(np.array(list(images.values())), list(images), columns, side=1.25)


def comparison_figure(
    curves: pd.DataFrame, mixes: pd.DataFrame, targets: Sequence[str], azimuths: Sequence[float]
) -> style.Drawing:
    def draw(target: str, stack: list[Axes]) -> None:
        upper, lower = stack
        own = curves[curves["class"] == target]
        levels = sorted(set(own["azimuth"]))
        groups = [(own["type"] == "invariant", style.RED, "invariant")] + [
            (own["preferred_azimuth"] == at, style.level_colour(levels, at), f"specific {at:g}°")
            for at in azimuths
        ]
        for members, colour, label in groups:
            style.curve(
                upper, own[members], "azimuth", "mean_r", "sem_r", color=colour, label=label
            )
        upper.set_ylabel("r with stimuli")
        style.azimuth_axis(upper, "Stimulus azimuth (°)")

        rows = mixes[mixes["class"] == target].dropna(subset="r")
        if len(rows) < len(_CORNERS):
            style.say_empty(lower, "a group has no image")
            return
        x, y = (rows[["a", "b", "c"]].to_numpy(float) @ _CORNERS).T
        surface = lower.tripcolor(x, y, rows["r"].to_numpy(float), cmap="cividis", rasterized=True)
        lower.figure.colorbar(surface, ax=lower, label="r with invariant image", shrink=0.8)
        best = rows["best"].to_numpy(bool)
        lower.plot(x[best], y[best], "x", color=style.INK)
        for (left, up), azimuth in zip(_CORNERS, azimuths, strict=True):
            lower.text(left, up + (0.04 if up else -0.12), f"{azimuth:g}°", ha="center")
        lower.set(aspect="equal", xlim=(-0.12, 1.12), ylim=(-0.15, 1))
        lower.set_axis_off()

    return style.panels(targets, 1.7, draw, stacked=2)
