"""Detection accuracy by group of units, training and test range."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style
from invarlab_analysis.figures.levels import span_axis
from invarlab_core.specs.unit_axis import Axis

PIXELS = "pixels"
_COLOURS = (style.RED, style.BLUE, style.SKY, style.GREEN, style.GREY, style.PURPLE, style.ORANGE)


def group_labels(axis: Axis) -> dict[str, str]:
    return {
        "invariant": "invariant",
        "specific_center": f"specific {axis.text(axis.reference)}",
        "specific_all": "any specific",
        "responsive_unselective": "responsive",
        "non_selective": "non-selective",
        "all": "all units",
        PIXELS: "raw pixels",
    }


def detection_figure(
    rows: pd.DataFrame, targets: Sequence[str], varied: float, axis: Axis
) -> style.Drawing:
    groups = group_labels(axis)

    def draw(target: str, stack: list[Axes]) -> None:
        upper, lower = stack
        own = rows[rows["class"] == target]
        tested = own[own["test_range"] == varied]
        for train, side, hatch, label in (
            (varied, -1, "////", "varied training"),
            (0, 1, "", f"training at {axis.text(axis.reference)}"),
        ):
            trained = tested[tested["train_range"] == train]
            scores = [trained.loc[trained["units"] == name, "accuracy"] for name in groups]
            style.bars_with_dots(upper, list(groups.values()), scores, _COLOURS, side, hatch)
            upper.bar(0, 0, color="white", edgecolor=style.INK, lw=0.5, hatch=hatch, label=label)
        fixed = own[own["train_range"] == 0]
        for (name, label), colour in zip(groups.items(), _COLOURS, strict=True):
            style.curve(
                lower,
                fixed[fixed["units"] == name],
                "test_range",
                "accuracy",
                color=colour,
                label=label,
            )
        span_axis(lower, axis, "test range")
        if not axis.is_ordered:
            lower.set_xticks([0, varied], [axis.text(axis.reference), "any"])
            lower.set_xlabel(f"Test {axis.noun}")
        lowest = min(0.45, own["accuracy"].astype(float).min() - 0.02)
        for axes in stack:
            axes.axhline(0.5, color=style.INK, linewidth=0.6, linestyle="--")
            axes.set(ylabel="Accuracy", ylim=(lowest, 1.01))

    return style.panels(targets, 2.1, draw, stacked=2)
