"""Tuning curves of invariant and specific units."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd

from invarlab_analysis.figures import style


def type_tuning_figure(tuning: pd.DataFrame, targets: Sequence[str]) -> style.Picture:
    figure, stacks = style.panels([f"{name} units" for name in targets], height=2.1)
    azimuths = np.unique(tuning["azimuth"])
    colours = mpl.colormaps["viridis"](np.linspace(0, 0.9, len(azimuths)))
    for target, (axes,) in zip(targets, stacks, strict=True):
        rows = tuning[(tuning["class"] == target) & (tuning["n_units"] > 0)]
        if rows.empty:
            style.say_empty(axes)
            continue
        invariant = rows[rows["type"] == "invariant"]
        line = {"color": style.RED, "linewidth": 2.2, "zorder": 3, "label": "invariant"}
        style.curve(axes, invariant, "azimuth", "relative_response", **line)
        for azimuth, colour in zip(azimuths, colours, strict=True):
            specific, label = rows[rows["preferred_azimuth"] == azimuth], f"specific {azimuth:g}°"
            style.curve(axes, specific, "azimuth", "relative_response", color=colour, label=label)
        axes.set(ylabel="Response / peak", ylim=(0, 1.05))
        style.azimuth_axis(axes)
    style.legend_below(figure)
    return style.finished(figure)
