"""Detection accuracy by group of units, training and test range."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style

GROUPS = {
    "invariant": "invariant",
    "specific_center": "specific 0°",
    "specific_all": "any specific",
    "responsive_unselective": "responsive",
    "non_selective": "non-selective",
    "all": "all units",
}
_COLOURS = (style.RED, style.BLUE, style.SKY, style.GREEN, style.GREY, style.PURPLE)


def detection_figure(rows: pd.DataFrame, targets: Sequence[str], varied: float) -> style.Drawing:
    def draw(target: str, stack: list[Axes]) -> None:
        upper, lower = stack
        own = rows[rows["class"] == target]
        tested = own[own["test_range"] == varied]
        for train, side, hatch, label in (
            (varied, -1, "////", "varied training"),
            (0, 1, "", "front training"),
        ):
            trained = tested[tested["train_range"] == train]
            scores = [trained.loc[trained["units"] == name, "accuracy"] for name in GROUPS]
            style.bars_with_dots(upper, list(GROUPS.values()), scores, _COLOURS, side, hatch)
            upper.bar(0, 0, color="white", edgecolor=style.INK, lw=0.5, hatch=hatch, label=label)
        front = own[own["train_range"] == 0]
        for (name, label), colour in zip(GROUPS.items(), _COLOURS, strict=True):
            style.curve(
                lower,
                front[front["units"] == name],
                "test_range",
                "accuracy",
                color=colour,
                label=label,
            )
        style.azimuth_axis(lower, "Test range (°)")
        lowest = min(0.45, own["accuracy"].astype(float).min() - 0.02)
        for axes in stack:
            axes.axhline(0.5, color=style.INK, linewidth=0.6, linestyle="--")
            axes.set(ylabel="Accuracy", ylim=(lowest, 1))

    return style.panels(targets, 2.1, draw, stacked=2)
