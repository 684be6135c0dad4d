"""Measures over training, and across the variants of a sweep."""

from collections.abc import Mapping

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from invarlab_analysis.figures import style
from invarlab_analysis.figures.pattern_marks import evenly_spaced

MAX_LINES = 6
MAX_PANELS = 24
_DASHES = ["--", ":", "-.", (0, (5, 1, 1, 1, 1, 1))]


def training_figure(
    curves: Mapping[str, pd.DataFrame], baselines: Mapping[str, Mapping[str, float]], measure: str
) -> style.Drawing:
    """For each title, rows with `checkpoint`, `layer`, `value`, `low` and `high`."""
    names = list(dict.fromkeys(name for each in baselines.values() for name in each))

    def draw(title: str, stack: list[Axes]) -> None:
        (axes,) = stack
        rows = curves[title]
        layers = rows["layer"].unique()
        for place in evenly_spaced(len(layers), MAX_LINES):
            own = rows[rows["layer"] == layers[place]]
            colour = mpl.colormaps["viridis"](0.9 - 0.9 * place / max(len(layers) - 1, 1))
            x, label = own["checkpoint"], f" {layers[place]}"
            axes.plot(x, own["value"], "o-", color=colour, markersize=3, label=label)
            axes.fill_between(x, own["low"], own["high"], color=colour, alpha=0.12, lw=0)
        for name, value in baselines[title].items():
            dashes = _DASHES[names.index(name) % len(_DASHES)]
            ink = style.GREY if name == "Pixels" else style.RED
            if np.isfinite(value):
                axes.axhline(value, linestyle=dashes, color=ink, lw=1, label=f" {name}")
        axes.set(xlabel="Checkpoint", ylabel=measure)
        axes.locator_params(axis="x", nbins=5, integer=True)

    return style.panels(list(curves)[:MAX_PANELS], 2.1, draw)


def variants_figure(rows: pd.DataFrame, measure: str) -> style.Drawing:
    """`value` for each `variant` and `about`. A marker is filled where its conclusion `holds`."""
    variants, subjects = list(rows["variant"].unique()), list(rows["about"].unique())[:9]

    def draw(canvas: FigureBase) -> None:
        axes = canvas.add_subplot()
        for place, about in enumerate(subjects):
            own, look = rows[rows["about"] == about], style.class_look(place)
            y = own["variant"].map(variants.index) + 0.6 * ((place + 0.5) / len(subjects) - 0.5)
            axes.plot(own["value"], y, ls="", markersize=4, mfc="white", **look)
            held = own["holds"].eq(True)
            axes.plot(own["value"][held], y[held], ls="", markersize=4, label=f" {about}", **look)
        axes.set_yticks(range(len(variants)), variants)
        axes.set(xlabel=measure, ylim=(len(variants) - 0.5, -0.5))
        axes.hlines(np.arange(len(variants) - 1) + 0.5, *axes.get_xlim(), color="#e5e5e5", lw=0.6)
        style.legend_below(canvas)

    return style.Drawing(1 + (0.16 + 0.04 * len(subjects)) * len(variants), draw)
