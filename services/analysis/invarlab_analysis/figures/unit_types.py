"""Tuning curves of invariant and specific units."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style
from invarlab_analysis.figures.levels import level_axis, level_curve
from invarlab_core.specs.unit_axis import Axis


def type_tuning_figure(tuning: pd.DataFrame, targets: Sequence[str], axis: Axis) -> style.Drawing:
    levels = axis.in_order(set(tuning["level"]))

    def draw(target: str, stack: list[Axes]) -> None:
        (axes,) = stack
        rows = tuning[(tuning["class"] == target) & (tuning["n_units"] > 0)]
        if rows.empty:
            style.say_empty(axes)
            return
        invariant = rows[rows["type"] == "invariant"]
        line = {"color": style.RED, "linewidth": 2.2, "zorder": 3, "label": "invariant"}
        level_curve(axes, axis, invariant, "relative_response", None, **line)
        for level in levels:
            colour, label = style.level_colour(levels, level), f"specific {axis.text(level)}"
            specific = rows[rows["preferred_level"] == level]
            level_curve(axes, axis, specific, "relative_response", color=colour, label=label)
        axes.set(ylabel="Response / peak", ylim=(0, 1.05))
        level_axis(axes, axis, levels)

    return style.panels(targets, 2.1, draw)
