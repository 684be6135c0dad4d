"""Counts of selective units, and their tuning over classes."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from invarlab_analysis.figures import style


def counts_figure(
    counts: pd.DataFrame, classes: Sequence[str], targets: Sequence[str]
) -> style.Picture:
    figure = Figure((style.WIDTH_INCHES, 2.6), layout="constrained")
    axes = figure.add_subplot(ylabel="Selective units")
    style.bars_with_dots(
        axes,
        classes,
        [counts.loc[counts["class"] == name, "n_units"] for name in classes],
        [style.SKY if name in targets else style.GREY for name in classes],
    )
    axes.set_ylim(bottom=0)
    return style.finished(figure)


def class_tuning_figure(tuning: pd.DataFrame, targets: Sequence[str]) -> style.Picture:
    figure, stacks = style.panels([f"{name} units" for name in targets], height=2.1)
    for target, (axes,) in zip(targets, stacks, strict=True):
        rows = tuning[tuning["class"] == target]
        if rows["mean_z"].isna().all():
            style.say_empty(axes)
            continue
        shown = list(rows.groupby(["shown", "scrambled"], sort=False)["mean_z"])
        style.bars_with_dots(
            axes,
            ["scrambled" if scrambled else str(name) for (name, scrambled), _ in shown],
            [values for _, values in shown],
            [style.SKY if key == (target, False) else style.GREY for key, _ in shown],
        )
        axes.axhline(0, color=style.INK, linewidth=0.6)
        axes.set_ylabel("Response (z)")
    return style.finished(figure)
