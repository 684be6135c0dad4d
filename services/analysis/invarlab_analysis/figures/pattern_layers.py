"""Invariance and brain likeness along the layers of networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from invarlab_analysis.figures.pattern_marks import column, multiples, shortened, with_band
from invarlab_analysis.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    Drawing,
    legend_below,
    say_empty,
)

Row = Mapping[Any, Any]
_COLUMNS = 5
_REGION_COLOURS = (BLUE, ORANGE, PURPLE, SKY, RED, "#332288")
MAX_REGIONS = len(_REGION_COLOURS)


@dataclass(frozen=True, eq=False)
class Course:
    """One network's rows."""

    title: str
    layers: pd.DataFrame
    pixels: pd.DataFrame
    onset: Row
    likeness: Mapping[str, pd.DataFrame]
    """By region, with the crossover's high and low ones first."""
    crossover: Row | None


def invariance_figure(course: Course) -> Drawing:
    def draw(canvas: FigureBase) -> None:
        left, right = canvas.subplots(1, 2)
        _invariance(left, course)
        _by_layer(right, course, "accuracy")
        right.axhline(course.layers["chance"].iloc[0], color=INK, ls=":", lw=0.8, label="Chance")
        left.set(xlabel="Layer (0 is the pixels)", ylabel="Invariance")
        right.set(
            xlabel="Layer (0 is the pixels)",
            ylabel="Nearest-neighbour accuracy",
            ylim=(-0.02, 1.02),
        )
        canvas.suptitle(shortened(course.title, 100), fontsize=9)
        legend_below(canvas)

    return Drawing(2.6, draw)


def trajectories_figure(course: Course, ceilings: Mapping[str, float]) -> Drawing:
    """Of the regions in `ceilings`. Likeness ignores the gap's size, so invariance is beside it."""

    def draw(canvas: FigureBase) -> None:
        left, raw, smooth = canvas.subplots(1, 3)
        smooth.sharey(raw)
        _invariance(left, course)
        _likeness(raw, course, list(ceilings), "likeness")
        _likeness(smooth, course, list(ceilings), "smoothed")
        for place, ceiling in enumerate(ceilings.values()):
            raw.axhline(ceiling, color=_region_look(place)["color"], ls=":", lw=0.9)
        if np.isfinite(list(ceilings.values())).any():
            raw.plot([], [], ":", color=INK, lw=0.9, label="Ceiling")
        left.set(xlabel="Layer", ylabel="Invariance")
        raw.set(xlabel="Layer", ylabel="Likeness (r)")
        smooth.set(xlabel="Layer", ylabel="Smoothed likeness (r)")
        canvas.suptitle(shortened(course.title, 100), fontsize=9)
        legend_below(canvas)

    return Drawing(2.8, draw)


def all_invariance_figure(
    courses: Sequence[Course], titles: Sequence[str], heading: str
) -> Drawing:
    values = np.concatenate([column(each.layers, "invariance") for each in courses])
    limits = np.nanmin(np.r_[values, 0]) - 0.1, np.nanmax(np.r_[values, 1]) + 0.05

    def draw(place: int, axes: Axes) -> None:
        _invariance(axes, courses[place])
        axes.set_ylim(limits)
        axes.set_yticks([0, 0.5, 1] if place % _COLUMNS == 0 else [])

    return multiples(titles, _COLUMNS, 1.0, ("Layer", "Invariance"), draw, heading)


def all_trajectories_figure(
    courses: Sequence[Course], titles: Sequence[str], heading: str, regions: Sequence[str]
) -> Drawing:
    values = [column(each.likeness[name], "smoothed_low") for each in courses for name in regions]
    lowest = np.nanmin(np.r_[np.concatenate(values), 0.75]) - 0.05

    def draw(place: int, axes: Axes) -> None:
        _likeness(axes, courses[place], regions, "smoothed")
        axes.set_ylim(lowest, 1.05)
        if place % _COLUMNS:
            axes.set_yticks([])

    return multiples(titles, _COLUMNS, 1.0, ("Layer", "Likeness (r)"), draw, heading)


def _invariance(axes: Axes, course: Course) -> None:
    _by_layer(axes, course, "invariance")
    _mark(axes, course.onset, "Onset")


def _by_layer(axes: Axes, course: Course, name: str) -> None:
    x = column(course.layers, "layer_index")
    with_band(axes, x, course.layers, name, color=GREEN, label="Network")
    if len(course.pixels):
        axes.axhline(column(course.pixels, name)[0], color=GREY, ls="--", lw=0.9, label="Pixels")
        with_band(axes, np.zeros(1), course.pixels, name, color=GREY)
    _layer_axis(axes, course)


def _likeness(axes: Axes, course: Course, regions: Sequence[str], name: str) -> None:
    if all(course.likeness[region][name].isna().all() for region in regions):
        return say_empty(axes, "too few layers" if name == "smoothed" else "undefined")
    for place, region in enumerate(regions):
        rows, label = course.likeness[region], " " + shortened(region, 24)
        with_band(axes, column(rows, "layer_index"), rows, name, label=label, **_region_look(place))
    if course.crossover and course.crossover["outcome"] == "from_layer" and name == "smoothed":
        _mark(axes, course.crossover, "Crossover", "-.")
    return _layer_axis(axes, course)


def _region_look(place: int) -> dict[str, Any]:
    return {"color": _REGION_COLOURS[place], "lw": 1.3 if place < 2 else 0.8}


def _mark(axes: Axes, found: Row, label: str, style: str = "-") -> None:
    """A line at the layer, and its interval along the top. It runs out where it includes never."""
    if pd.notna(found["layer_index"]):
        axes.axvline(found["layer_index"], color=INK, lw=0.8, ls=style, label=label)
        if pd.notna(found["layer_index_low"]):
            high = found["layer_index_high"]
            ends = [found["layer_index_low"], found["n_layers"] + 0.5 if pd.isna(high) else high]
            axes.plot(ends, [0.99, 0.99], color=INK, lw=2, transform=axes.get_xaxis_transform())


def _layer_axis(axes: Axes, course: Course) -> None:
    n = len(course.layers)
    unresolved = course.layers["gap"].isna().to_numpy()
    if unresolved.any():
        edges = np.flatnonzero(np.diff(np.pad(unresolved, 1))).reshape(-1, 2)
        spans = [(start + 0.5, stop - start) for start, stop in edges]
        across = axes.get_xaxis_transform()
        axes.broken_barh(
            spans, (0, 1), transform=across, color="#E8E8E8", zorder=0, label="Unresolved"
        )
    axes.set_xlim(-0.04 * n - 0.2, n + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
