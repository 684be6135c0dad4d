"""Axes and curves over the levels of a unit study's factor."""

import math
import textwrap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style
from invarlab_core.specs.unit_axis import Axis, Level, titled

_MOST_TICKS = 7


def level_curve(
    axes: Axes, axis: Axis, rows: pd.DataFrame, y: str, error: str | None = None, **line: Any
) -> None:
    """`style.curve` over `level`. No line joins levels that have no order."""
    rows = rows.assign(position=rows["level"].map(axis.position).astype(float))
    if axis.is_ordered:
        style.curve(axes, rows, "position", y, error, **line)
        return
    mean, margin = style.mean_and_margin(rows, "position", y, error)
    line.update(linestyle="", marker="o", ms=3)
    axes.errorbar(mean.index, mean, margin, **line)


def level_axis(axes: Axes, axis: Axis, levels: list[Level] | None = None, prefix: str = "") -> None:
    levels = levels or axis.levels
    every = math.ceil(len(levels) / _MOST_TICKS) if axis.is_ordered else 1
    first = levels.index(axis.reference) % every if axis.reference in levels else 0
    shown = levels[first::every]
    labels = [axis.short(level) for level in shown]
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = len(labels) * max(map(len, labels)) > 28
    axes.set_xticks(list(map(axis.position, shown)), labels, **slanted if is_crowded else {})
    axes.set_xlabel(textwrap.fill(titled(prefix + axis.noun, axis.unit), 30))


def span_axis(axes: Axes, axis: Axis, words: str) -> None:
    axes.set_xlabel(titled(words, axis.span_unit))
    steps = [1, 1.5, 3, 4.5, 6, 9, 10] if axis.unit == "°" else [1, 2, 5, 10]
    axes.locator_params(axis="x", nbins=_MOST_TICKS, steps=steps)
