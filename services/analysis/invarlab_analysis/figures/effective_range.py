"""Effective ranges of populations and of single units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style
from invarlab_core.specs.unit_study import EffectiveRange


def range_figure(
    curves: pd.DataFrame, ranges: pd.DataFrame, targets: Sequence[str], step: float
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
            style.curve(
                upper, responses, "azimuth", "target_mean", color=style.BLUE, label="target"
            )
            if not held_out.empty:
                dashed = {"color": style.GREEN, "linestyle": "--", "label": "target, held out"}
                style.curve(upper, held_out, "azimuth", "target_mean", **dashed)
            style.curve(upper, responses, "azimuth", "reference_mean", **other)
            _range_bars(upper, ends[ends["source"] == "responses"], step, style.BLUE)
            upper.set_ylabel("Response (z)")
        same = {"color": style.ORANGE, "label": "same object's pixels"}
        style.curve(lower, pixels, "azimuth", "target_mean", "target_sem", **same)
        style.curve(lower, pixels, "azimuth", "reference_mean", "reference_sem", **other)
        # The front view correlates 1 with itself, far above all else.
        turned = pixels.loc[pixels["azimuth"] != 0, ["target_mean", "reference_mean"]]
        low, high = turned.to_numpy(float).min(), turned.to_numpy(float).max()
        lower.set_ylim(low - 0.3 * (high - low) - 0.002, high + 0.4 * (high - low) + 0.002)
        _range_bars(lower, ends[ends["source"] == "pixels"], step, style.ORANGE)
        lower.set_ylabel("r with front view")
        reach = pixels["azimuth"].max() + step / 2
        for axes in (upper, lower):
            axes.set_xlim(-reach, reach)
            style.azimuth_axis(axes)

    return style.panels(targets, 1.9, draw, stacked=2)


def _range_bars(axes: Axes, ranges: pd.DataFrame, step: float, colour: str) -> None:
    bottom, top = axes.get_ylim()
    room = 0.18 * (top - bottom)
    heights = np.linspace(bottom - room, bottom, len(ranges) + 2)[1:-1]
    low, high = (ranges[end].astype(float) for end in ("low", "high"))
    axes.hlines(heights, low - step / 2, high + step / 2, colors=colour, lw=min(3, 8 / len(ranges)))
    axes.set_ylim(bottom - room, top)


def unit_ranges_figure(
    units: pd.DataFrame, targets: Sequence[str], settings: EffectiveRange
) -> style.Drawing:
    step = settings.step

    def draw(target: str, stack: list[Axes]) -> None:
        (upper, lower) = stack
        rows = units[units["class"] == target]
        if rows.empty:
            style.say_empty(upper)
            lower.set_axis_off()
            return
        extents = rows["extent"].value_counts()
        upper.bar(extents.index, extents, 0.85 * step, color=style.GREY)
        upper.set(ylabel="Units", xlim=(-step, step * (len(settings.azimuths) + 1)))
        style.azimuth_axis(upper, "Range (°)")
        for group, colour, side in (("narrow", style.ORANGE, -1), ("wide", style.BLUE, 1)):
            peaks = rows.loc[rows["group"] == group, "preferred_azimuth"].value_counts()
            places = peaks.index.to_numpy(float) + 0.21 * side * step
            lower.bar(places, peaks, 0.42 * step, color=colour, label=f"{group} units")
        lower.set(ylabel="Units", xlim=(-settings.limit - step, settings.limit + step))
        style.azimuth_axis(lower, "Preferred azimuth (°)")

    return style.panels(targets, 1.5, draw, stacked=2)


def extents_figure(ranges: pd.DataFrame, targets: Sequence[str]) -> style.Drawing:
    top = np.nanmax(ranges[["extent", "held_out_extent"]].to_numpy(float), initial=1)

    def draw(target: str, stack: list[Axes]) -> None:
        (axes,) = stack
        own = ranges[ranges["class"] == target]
        networks, pixels = (own[own["source"] == source] for source in ("responses", "pixels"))
        values = [networks["extent"], networks["held_out_extent"], pixels["extent"]]
        labels = ["responses", "held out", "pixels"]
        style.bars_with_dots(axes, labels, values, [style.SKY, style.GREEN, style.ORANGE])
        axes.set_xticks(range(3), labels, rotation=0, ha="center")
        axes.set(ylabel="Effective range (°)", ylim=(0, 1.05 * top))

    return style.panels(targets, 1.3, draw)
