"""Preferred feature images, their likeness to stimuli, and their mixes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style
from invarlab_analysis.figures.levels import level_axis, level_curve
from invarlab_analysis.figures.stimuli import gallery
from invarlab_analysis.stats.arrays import Floats
from invarlab_core.specs.unit_axis import Axis, Level

_CORNERS = np.array([[0, 0], [0.5, 0.866], [1, 0]])


def images_figure(
    images: Mapping[str, Sequence[Floats]], axis: Axis, preferred: Sequence[Level]
) -> style.Drawing:
    columns = ["invariant", *(f"specific {axis.text(level)}" for level in preferred)]
    return gallery(np.array(list(images.values())), list(images), columns, side=1.25)


def comparison_figure(
    curves: pd.DataFrame,
    mixes: pd.DataFrame,
    targets: Sequence[str],
    axis: Axis,
    preferred: Sequence[Level],
) -> style.Drawing:
    def draw(target: str, stack: list[Axes]) -> None:
        upper, lower = stack
        own = curves[curves["class"] == target]
        levels = axis.in_order(set(own["level"]))
        groups = [(own["type"] == "invariant", style.RED, "invariant")] + [
            (
                own["preferred_level"] == at,
                style.level_colour(levels, at),
                f"specific {axis.text(at)}",
            )
            for at in preferred
        ]
        for members, colour, label in groups:
            level_curve(upper, axis, own[members], "mean_r", "sem_r", color=colour, label=label)
        upper.set_ylabel("r with stimuli")
        level_axis(upper, axis, levels, "stimulus ")

        rows = mixes[mixes["class"] == target].dropna(subset="r")
        if len(rows) < len(_CORNERS):
            style.say_empty(lower, "a group has no image")
            return
        x, y = (rows[["a", "b", "c"]].to_numpy(float) @ _CORNERS).T
        surface = lower.tripcolor(x, y, rows["r"].to_numpy(float), cmap="cividis", rasterized=True)
        lower.figure.colorbar(surface, ax=lower, label="r with invariant image", shrink=0.8)
        best = rows["best"].to_numpy(bool)
        lower.plot(x[best], y[best], "x", color=style.INK)
        for (left, up), level in zip(_CORNERS, preferred, strict=True):
            lower.text(left, up + (0.04 if up else -0.12), axis.text(level), ha="center")
        lower.set(aspect="equal", xlim=(-0.12, 1.12), ylim=(-0.15, 1))
        lower.set_axis_off()

    return style.panels(targets, 1.7, draw, stacked=2)
