"""Weights between groups of units, and their homogeneity."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style
from invarlab_core.specs.unit_axis import Axis, Level


def connectivity_figure(
    weights: pd.DataFrame,
    homogeneity: pd.DataFrame,
    targets: Sequence[str],
    axis: Axis,
    levels: Sequence[Level],
) -> style.Drawing:
    weights = weights.assign(weight=1000 * weights["mean_weight"].astype(float))
    names = [axis.text(level) for level in levels]

    def draw(target: str, stack: list[Axes]) -> None:
        upper, middle, lower = stack
        rows = weights[weights["class"] == target]
        if rows["weight"].isna().all():
            for axes in stack:
                style.say_empty(axes, "no units")
            return
        whole = rows[rows["preferred_level"].isna()]
        pairs = [
            (kind, sources)
            for kind in ("invariant", "specific")
            for sources in ("selective", "other")
        ]
        style.bars_with_dots(
            upper,
            [sources for _, sources in pairs],
            [whole.loc[(whole["type"] == k) & (whole["sources"] == s), "weight"] for k, s in pairs],
            [style.RED, style.GREY, style.SKY, style.GREY],
        )
        upper.legend(upper.patches[::2], ["to invariant", "to specific"], fontsize=6.5)
        upper.set_ylim(top=1.5 * upper.get_ylim()[1])
        upper.set_xlabel("Sources")
        upper.set_ylabel("Mean weight (×1000)")

        groups = [rows["type"] == "invariant", *(rows["preferred_level"] == a for a in levels)]
        table = np.array(
            [
                [rows.loc[group & (rows["source_level"] == at), "weight"].mean() for at in levels]
                for group in groups
            ]
        )
        image = middle.imshow(table, cmap="cividis", aspect="auto")
        middle.figure.colorbar(image, ax=middle, label="Weight (×1000)", aspect=15)
        middle.set_xticks(range(len(levels)), names, fontsize=7)
        middle.set_yticks(range(len(groups)), ["inv.", *names], fontsize=7)
        middle.set(xlabel=f"Source's {axis.noun}", ylabel="Receiving units")

        own = homogeneity[homogeneity["class"] == target]
        members = [own["type"] == "invariant", *(own["preferred_level"] == a for a in levels)]
        style.bars_with_dots(
            lower,
            ["invariant", *names],
            [own.loc[each, "relative_homogeneity"] for each in members],
            [style.RED] + [style.SKY] * len(levels),
        )
        lower.set_ylim(bottom=0)
        lower.axhline(1, color=style.INK, linewidth=0.6, linestyle="--")
        lower.set_ylabel("Relative homogeneity")

    return style.panels(targets, 1.95, draw, stacked=3)
