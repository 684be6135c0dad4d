"""Tuning curves of invariant and specific units."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style


def type_tuning_figure(tuning: pd.DataFrame, targets: Sequence[str]) -> style.Drawing:
    azimuths = sorted(set(tuning["azimuth"]))

    def draw(target: str, stack: list[Axes]) -> None:
        (axes,) = stack
        rows = tuning[(tuning["class"] == target) & (tuning["n_units"] > 0)]
        if rows.empty:
            style.say_empty(axes)
            return
        invariant = rows[rows["type"] == "invariant"]
        line = {"color": style.RED, "linewidth": 2.2, "zorder": 3, "label": "invariant"}
        style.curve(axes, invariant, "azimuth", "relative_response", **line)
        for azimuth in azimuths:
            colour = style.level_colour(azimuths, azimuth)
            specific, label = rows[rows["preferred_azimuth"] == azimuth], f"specific {azimuth:g}°"
            style.curve(axes, specific, "azimuth", "relative_response", color=colour, label=label)
        axes.set(ylabel="Response / peak", ylim=(0, 1.05))
        style.azimuth_axis(axes)

    return style.panels(targets, 2.1, draw)
