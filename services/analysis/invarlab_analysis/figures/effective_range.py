"""Effective ranges of populations and of single units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style
from invarlab_analysis.figures.levels import level_axis, level_curve, span_axis
from invarlab_core.specs.unit_axis import Axis, titled


def range_figure(
    curves: pd.DataFrame, ranges: pd.DataFrame, targets: Sequence[str], axis: Axis
) -> style.Drawing:
    def draw(target: str, stack: list[Axes]) -> None:
        (upper, lower) = stack
        responses, held_out, pixels = (
            curves[(curves["class"] == target) & (curves["source"] == source)]
            for source in ("responses", "held_out", "pixels")
        )
        ends = ranges[ranges["class"] == target]
        other = {"color": style.GREY, "label": "best other class"}
        if responses["target_mean"].isna().all():
            style.say_empty(upper)
        else:
            level_curve(upper, axis, responses, "target_mean", color=style.BLUE, label="target")
            if not held_out.empty:
                dashed = {"color": style.GREEN, "linestyle": "--", "label": "target, held out"}
                level_curve(upper, axis, held_out, "target_mean", **dashed)
            level_curve(upper, axis, responses, "reference_mean", **other)
            _range_bars(upper, ends[ends["source"] == "responses"], axis, style.BLUE)
            upper.set_ylabel("Response (z)")
        same = {"color": style.ORANGE, "label": "same object's pixels"}
        level_curve(lower, axis, pixels, "target_mean", "target_sem", **same)
        level_curve(lower, axis, pixels, "reference_mean", "reference_sem", **other)
        # An image correlates 1 with itself, far above all else.
        changed = pixels.loc[pixels["level"] != axis.reference, "target_mean"]
        r = np.nan_to_num(np.r_[changed, pixels["reference_mean"]].astype(float))
        lower.set_ylim(r.min() - 0.3 * np.ptp(r) - 0.002, r.max() + 0.4 * np.ptp(r) + 0.002)
        _range_bars(lower, ends[ends["source"] == "pixels"], axis, style.ORANGE)
        lower.set_ylabel(f"r with image at {axis.text(axis.reference)}")
        for axes in (upper, lower):
            axes.set_xlim(axis.edges[0], axis.edges[-1])
            level_axis(axes, axis)

    return style.panels(targets, 1.9, draw, stacked=2)


def _range_bars(axes: Axes, ranges: pd.DataFrame, axis: Axis, colour: str) -> None:
    bottom, top = axes.get_ylim()
    room, edges = 0.18 * (top - bottom), axis.edges
    heights = np.linspace(bottom - room, bottom, len(ranges) + 2)[1:-1]
    for height, low, high in zip(heights, ranges["low"], ranges["high"], strict=True):
        if pd.notna(low):
            left, right = edges[axis.levels.index(low)], edges[axis.levels.index(high) + 1]
            # A run may go round the back of a circle.
            parts = ([left], [right]) if left < right else ([left, edges[0]], [edges[-1], right])
            axes.hlines([height] * len(parts[0]), *parts, colors=colour, lw=min(3, 8 / len(ranges)))
    axes.set_ylim(bottom - room, top)


def unit_ranges_figure(units: pd.DataFrame, targets: Sequence[str], axis: Axis) -> style.Drawing:
    step, edges = min(axis.widths), axis.edges

    def draw(target: str, stack: list[Axes]) -> None:
        (upper, lower) = stack
        rows = units[units["class"] == target]
        if rows.empty:
            style.say_empty(upper)
            lower.set_axis_off()
            return
        # With uneven levels, extents would otherwise lie closer than a bar is wide.
        extents = (step * (rows["extent"].astype(float) / step).round()).value_counts()
        upper.bar(extents.index, extents, 0.85 * step, color=style.GREY)
        upper.set(ylabel="Units", xlim=(-step, sum(axis.widths) + step))
        span_axis(upper, axis, "range")
        if (rows["group"] == "middle").all():
            style.say_empty(lower, "too few units")
            return
        for group, colour, side in (("narrow", style.ORANGE, -1), ("wide", style.BLUE, 1)):
            peaks = rows.loc[rows["group"] == group, "preferred_level"].value_counts()
            places = np.array([axis.position(level) for level in peaks.index]) + 0.21 * side * step
            lower.bar(places, peaks, 0.42 * step, color=colour, label=f"{group} units")
        lower.set(ylabel="Units", xlim=(edges[0] - step / 2, edges[-1] + step / 2))
        level_axis(lower, axis, prefix="preferred ")

    return style.panels(targets, 1.5, draw, stacked=2)


def extents_figure(ranges: pd.DataFrame, targets: Sequence[str], axis: Axis) -> style.Drawing:
    extents = ranges[["extent", "held_out_extent"]].to_numpy(float)
    top = np.nanmax(extents, initial=min(axis.widths))

    def draw(target: str, stack: list[Axes]) -> None:
        (axes,) = stack
        own = ranges[ranges["class"] == target]
        networks, pixels = (own[own["source"] == source] for source in ("responses", "pixels"))
        values = [networks["extent"], networks["held_out_extent"], pixels["extent"]]
        labels = ["responses", "held out", "pixels"]
        style.bars_with_dots(axes, labels, values, [style.SKY, style.GREEN, style.ORANGE])
        axes.set_xticks(range(3), labels, rotation=0, ha="center")
        axes.set(ylabel=titled("range", axis.span_unit), ylim=(0, 1.05 * top))

    return style.panels(targets, 1.3, draw)
