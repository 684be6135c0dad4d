"""The look that all figures share, and the marks that several of them use."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, SKY, GREEN, ORANGE, RED = "#0072B2", "#56B4E9", "#009E73", "#E69F00", "#D55E00"
PURPLE, GREY, INK = "#CC79A7", "#999999", "#222222"
# Paul Tol's muted palette, which is as safe and has room for nine classes.
_MUTED = [
    "#332288",
    "#CC6677",
    "#44AA99",
    "#DDCC77",
    "#AA4499",
    "#88CCEE",
    "#117733",
    "#999933",
    "#882255",
]
WIDTH_INCHES = 7.2

mpl.rcParams.update(
    {
        "font.size": 8,
        "axes.titlesize": 9,
        # A stated height spares Matplotlib the search for a free one, on every draw.
        "axes.titley": 1,
        "xtick.labelsize": 7,
        "ytick.labelsize": 7,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "lines.linewidth": 1.3,
        # A dollar sign in a class's name is not mathematics.
        "text.parse_math": False,
        "svg.hashsalt": "invarlab",
    }
)


@dataclass(frozen=True)
class Drawing:
    """A plot of the page's width."""

    height_inches: float
    draw: Callable[[FigureBase], None]


def panels(
    titles: Sequence[str], height: float, draw: Callable[[str, list[Axes]], None], stacked: int = 1
) -> Drawing:
    """For each title a stack of axes, each of that height, three stacks to a row."""
    columns = min(len(titles), 3)
    rows = math.ceil(len(titles) / columns)

    def draw_all(canvas: FigureBase) -> None:
        grid = canvas.add_gridspec(rows * stacked, max(columns, 2))
        for place, title in enumerate(titles):
            row, column = divmod(place, columns)
            stack = [canvas.add_subplot(grid[row * stacked + k, column]) for k in range(stacked)]
            stack[0].set_title(title)
            draw(title, stack)
        legend_below(canvas)

    return Drawing(height * rows * stacked + 0.3, draw_all)


def legend_below(canvas: FigureBase) -> None:
    """Matplotlib hides labels that start with _, so users' names are given a leading space."""
    all_axes: Any = canvas.axes  # Its type stub is that of a single artist's.
    entries = {
        label: handle
        for axes in all_axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        columns = math.ceil(len(entries) / math.ceil(len(entries) / 6))
        canvas.legend(
            entries.values(), entries, loc="outside lower center", ncols=columns, columnspacing=1.2
        )


def class_look(place: int) -> dict[str, Any]:
    """Colour and marker cycle at different rates, so that many classes stay distinct."""
    return {"color": _MUTED[place % len(_MUTED)], "marker": "os^Dv"[place % 5]}


def level_colour(levels: Sequence[float | str], level: float | str) -> Any:
    return mpl.colormaps["viridis"](0.9 * levels.index(level) / (len(levels) - 1))


def bars_with_dots(
    axes: Axes,
    labels: Sequence[str],
    values: Sequence[pd.Series],
    colours: Sequence[str],
    side: int = 0,
    hatch: str = "",
) -> None:
    """A bar for each label's mean, and a dot for each value. Sides -1 and 1 make pairs of bars."""
    samples = [each.astype(float).dropna().to_numpy() for each in values]
    means = [sample.mean() if len(sample) else np.nan for sample in samples]
    width = 0.4 if side else 0.7
    places = np.arange(len(labels)) + side * width / 2
    axes.bar(places, means, width, color=colours, hatch=hatch, edgecolor="white", linewidth=0)
    spread = [np.linspace(-0.4, 0.4, len(sample) + 2)[1:-1] * width for sample in samples]
    dots = np.concatenate([place + offsets for place, offsets in zip(places, spread, strict=True)])
    size = 3 if len(dots) < 8 * len(labels) else 1.6
    axes.plot(dots, np.concatenate(samples), ".", color=INK, markersize=size)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")


def mean_and_margin(
    rows: pd.DataFrame, x: str, y: str, error: str | None
) -> tuple[pd.Series, pd.Series]:
    """At each x, the mean of y, and that of the column `error`, or else the s.d. of y."""
    by_x = rows[y].astype(float).groupby(rows[x])
    return by_x.mean(), rows[error].astype(float).groupby(rows[x]).mean() if error else by_x.std()


def curve(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, error: str | None = None, /, **line: Any
) -> None:
    mean, margin = mean_and_margin(rows, x, y, error)
    axes.plot(mean.index, mean, **line)
    if margin.notna().any():
        low, high = (mean - margin).to_numpy(), (mean + margin).to_numpy()
        axes.fill_between(mean.index, low, high, color=line["color"], alpha=0.2, lw=0)


def say_empty(axes: Axes, reason: str = "no selective units") -> None:
    axes.text(0.5, 0.5, reason, transform=axes.transAxes, ha="center", color=GREY)
    axes.set_axis_off()
