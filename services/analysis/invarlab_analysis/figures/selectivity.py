"""Counts of selective units, and their tuning over classes."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from invarlab_analysis.figures import style


def counts_figure(
    counts: pd.DataFrame, classes: Sequence[str], targets: Sequence[str]
) -> style.Drawing:
    def draw(canvas: FigureBase) -> None:
        axes = canvas.add_subplot(ylabel="Selective units")
        style.bars_with_dots(
            axes,
            classes,
            [counts.loc[counts["class"] == name, "n_units"] for name in classes],
            [style.SKY if name in targets else style.GREY for name in classes],
        )
        axes.set_ylim(bottom=0)

    return style.Drawing(2.2, draw)


def class_tuning_figure(tuning: pd.DataFrame, targets: Sequence[str]) -> style.Drawing:

    def draw(target: str, stack: list[Axes]) -> None:
        (axes,) = stack
        rows = tuning[tuning["class"] == target]
        if rows["mean_z"].isna().all():
            style.say_empty(axes)
            return
        shown = list(rows.groupby(["shown", "scrambled"], sort=False)["mean_z"])
        style.bars_with_dots(
            axes,
            ["scrambled" if scrambled else str(name) for (name, scrambled), _ in shown],
            [values for _, values in shown],
            [style.SKY if key == (target, False) else style.GREY for key, _ in shown],
        )
        axes.axhline(0, color=style.INK, linewidth=0.6)
        axes.set_ylabel("Response (z)")

    return style.panels(targets, 2.1, draw)


def checks_figure(checks: pd.DataFrame, targets: Sequence[str]) -> style.Drawing:
    def draw(target: str, stack: list[Axes]) -> None:
        (axes,) = stack
        rows = checks[checks["class"] == target]
        counts = {
            "selective": rows["n_units"],
            "FDR control": rows["n_fdr"],
            "selective again": rows["n_units"] * rows["held_out_share"].astype(float),
            "by chance": rows["n_by_chance"],
        }
        colours = [style.SKY, style.BLUE, style.GREEN, style.GREY]
        style.bars_with_dots(axes, list(counts), list(counts.values()), colours)
        axes.set(ylabel="Units", ylim=(0, max(axes.get_ylim()[1], 1)))

    return style.panels(targets, 1.8, draw)
