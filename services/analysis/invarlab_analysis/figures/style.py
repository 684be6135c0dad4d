"""The look that all figures share, and the marks that several of them use."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, SKY, GREEN, ORANGE, RED = "#0072B2", "#56B4E9", "#009E73", "#E69F00", "#D55E00"
GREY, INK = "#999999", "#222222"
WIDTH_INCHES = 7.2
AZIMUTH = "Azimuth (°)"

mpl.rcParams.update(
    {
        "font.size": 8,
        "axes.titlesize": 9,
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
class Picture:
    svg: bytes
    png: bytes


def finished(figure: Figure) -> Picture:
    svg, png = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    # The layout is settled, and costs more than the drawing.
    figure.set_layout_engine(None)
    figure.savefig(png, format="png", dpi=300, pil_kwargs={"compress_level": 3})
    return Picture(svg.getvalue(), png.getvalue())


def panels(
    titles: Sequence[str], height: float, stacked: int = 1
) -> tuple[Figure, list[list[Axes]]]:
    """For each title a stack of axes, three stacks to a row."""
    columns = min(len(titles), 3)
    rows = math.ceil(len(titles) / columns)
    width = WIDTH_INCHES * max(columns, 2) / 3
    figure = Figure((width, height * rows * stacked + 0.3), layout="constrained")
    grid = figure.add_gridspec(rows * stacked, columns)
    stacks = []
    for place, title in enumerate(titles):
        row, column = divmod(place, columns)
        stacks.append([figure.add_subplot(grid[row * stacked + k, column]) for k in range(stacked)])
        stacks[-1][0].set_title(title)
    return figure, stacks


def legend_below(figure: Figure) -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        columns = min(len(entries), round(figure.get_figwidth() / 1.2))
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def bars_with_dots(
    axes: Axes, labels: Sequence[str], values: Sequence[pd.Series], colours: Sequence[str]
) -> None:
    """A bar for each label's mean, and a dot for each of its values."""
    samples = [each.astype(float).dropna().to_numpy() for each in values]
    means = [sample.mean() if len(sample) else np.nan for sample in samples]
    axes.bar(range(len(labels)), means, 0.7, color=colours)
    for place, sample in enumerate(samples):
        spread = np.linspace(-0.25, 0.25, len(sample) + 2)[1:-1]
        axes.plot(place + spread, sample, ".", color=INK, markersize=3)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")


def curve(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, error: str | None = None, /, **line: Any
) -> None:
    """The mean of y at each x, within the column `error`, or else ± 1 s.d. of the rows."""
    by_x = rows.astype({y: float}).groupby(x)
    mean = by_x[y].mean()
    margin = by_x[error].mean().astype(float) if error else by_x[y].std()
    axes.plot(mean.index, mean, **line)
    axes.fill_between(
        mean.index, mean - margin, mean + margin, color=line["color"], alpha=0.2, lw=0
    )


def say_empty(axes: Axes, reason: str = "no selective units") -> None:
    axes.text(0.5, 0.5, reason, transform=axes.transAxes, ha="center", color=GREY)
    axes.set_axis_off()


def azimuth_axis(axes: Axes, label: str = AZIMUTH) -> None:
    axes.set_xlabel(label)
    axes.locator_params(axis="x", nbins=7, steps=[1, 1.5, 3, 4.5, 6, 9, 10])
