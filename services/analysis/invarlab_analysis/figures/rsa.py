"""RDMs as heat maps, and models' scores against the noise ceiling."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from invarlab_analysis.figures import style
from invarlab_analysis.figures.pattern_marks import shortened
from invarlab_analysis.figures.style import Drawing, legend_below, say_empty

FEW_NETWORKS = 4
_COLOURS = [style.BLUE, style.RED, style.GREEN, style.PURPLE, style.ORANGE, style.SKY]
_MISSING = "#DDDDDD"


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(shortened(text, 2 * width), width, break_on_hyphens=False)


def heat_maps(titles: Sequence[str], rdms: NDArray[Any], n_stimuli: int, unit: str) -> Drawing:
    columns = 3 if len(rdms) in (5, 6, 9) else min(len(rdms), 4)
    rows = math.ceil(len(rdms) / columns)

    def draw(canvas: FigureBase) -> None:
        grid = canvas.add_gridspec(rows, columns)
        colours = mpl.colormaps["viridis"].with_extremes(bad=_MISSING)
        for place, (title, rdm) in enumerate(zip(titles, rdms, strict=True)):
            axes = canvas.add_subplot(grid[divmod(place, columns)])
            axes.set_title(wrapped(title, 96 // columns), fontsize=8)
            if not np.isfinite(rdm).any():
                axes.set_box_aspect(1)
                say_empty(axes, "no RDM")
                continue
            low, high = np.nanpercentile(rdm, [1, 99])
            if low == high:
                low, high = np.nanmin(rdm), np.nanmax(rdm)
            edges = (0.5, n_stimuli + 0.5, n_stimuli + 0.5, 0.5)
            image = axes.imshow(
                rdm, cmap=colours, vmin=low, vmax=high, extent=edges, interpolation="none"
            )
            axes.set(xticks=[1, n_stimuli], yticks=[1, n_stimuli])
            axes.set_xlabel("Stimulus", labelpad=-7, fontsize=7)
            axes.set_ylabel("Stimulus", labelpad=-9, fontsize=7)
            bar = canvas.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.05, 1)))
            bar.set_ticks([low, high], labels=_told_apart(low, high))
        canvas.supxlabel(f"Colour: {unit}", fontsize=8)

    return Drawing(rows * min(6.0 / columns + 0.3, 2.9) + 0.3, draw)


def _told_apart(low: float, high: float) -> list[str]:
    spellings = [[f"{low:.{digits}g}", f"{high:.{digits}g}"] for digits in range(3, 8)]
    return next((each for each in spellings if each[0] != each[1]), spellings[0])


def scores_by_layer(
    rows: pd.DataFrame, pixels: pd.DataFrame, name_of: Callable[[str], str]
) -> Drawing:
    """A panel for each comparison of one region. Rows also have `network` and `training`."""
    comparisons = list(rows["comparison"].unique())
    columns = min(len(comparisons), 2)
    lines = math.ceil(len(comparisons) / columns)
    depths = rows.groupby("network")["layer_index"].transform("max")
    same_depth = depths.nunique() == 1
    rows = rows.assign(x=rows["layer_index"] / (1 if same_depth else depths))
    few = rows["network"].nunique() <= FEW_NETWORKS
    groups = list(rows["network" if few else "training"].unique())

    def draw(canvas: FigureBase) -> None:
        grid = canvas.add_gridspec(lines, columns)
        for place, comparison in enumerate(comparisons):
            axes = canvas.add_subplot(grid[divmod(place, columns)])
            own = rows[rows["comparison"] == comparison]
            _ceiling(axes, own.iloc[0], vertical=False)
            for name, layers in own.groupby("network", sort=False):
                group = name if few else layers["training"].iloc[0]
                _line(axes, layers, groups.index(group), wrapped(str(group), 40), few)
            for _, row in pixels[pixels["comparison"] == comparison].iterrows():
                axes.plot([0, 0], [row["ci_low"], row["ci_high"]], color=style.INK, lw=0.8)
                axes.plot(0, row["score"], "s", color=style.INK, ms=4, label="Raw pixels")
            axes.set(xlabel="Layer" if same_depth else "Relative depth", ylabel=name_of(comparison))
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=same_depth, steps=[1, 2, 5, 10]))
        canvas.suptitle(_title(rows), fontsize=9)
        _legend(canvas)

    return Drawing(2.4 * lines + 0.8, draw)


def _line(axes: Axes, layers: pd.DataFrame, place: int, label: str, few: bool) -> None:
    colour, x = _COLOURS[place % len(_COLOURS)], layers["x"]
    look: dict[str, Any] = {"color": colour, "label": f" {label}"}
    look["linestyle"] = ["-", "--", "-.", ":"][place % 4]
    scored = layers["score"].notna()
    alone = scored & ~scored.shift(fill_value=False) & ~scored.shift(-1, fill_value=False)
    axes.plot(x, layers["score"], lw=1.3 if few else 0.6, alpha=1 if few else 0.7, **look)
    if alone.any():
        axes.plot(x[alone], layers["score"][alone], "o", color=colour, ms=3)
    if few:
        axes.fill_between(x, layers["ci_low"], layers["ci_high"], color=colour, alpha=0.15, lw=0)
        axes.vlines(x[alone], layers["ci_low"][alone], layers["ci_high"][alone], colour, lw=0.8)


def ranking(rows: pd.DataFrame, name: str) -> Drawing:
    """Rows of one region and comparison, with `title` and `held_out_score`, from the top down."""

    def draw(canvas: FigureBase) -> None:
        axes, places = canvas.add_subplot(), np.arange(len(rows))
        _ceiling(axes, rows.iloc[0], vertical=True)
        axes.hlines(places, rows["ci_low"], rows["ci_high"], style.BLUE, lw=1)
        axes.plot(rows["score"], places, "o", color=style.BLUE, ms=4, label="Score, 95% interval")
        if rows["held_out_score"].notna().any():
            axes.plot(rows["held_out_score"], places, "x", color=style.RED, ms=4, label="Held out")
        axes.set_yticks(places, [wrapped(title, 56) for title in rows["title"]])
        axes.set(xlabel=name, ylim=(len(rows) - 0.5, -0.5))
        canvas.suptitle(_title(rows), fontsize=9)
        legend_below(canvas)

    return Drawing(0.24 * len(rows) + 1.2, draw)


def _ceiling(axes: Axes, row: pd.Series, vertical: bool) -> None:
    span, line = (axes.axvspan, axes.axvline) if vertical else (axes.axhspan, axes.axhline)
    line(0, color=style.GREY, lw=0.6)
    if pd.notna(row["ceiling_lower"]):
        edges = row["ceiling_lower"], row["ceiling_upper"]
        span(*edges, facecolor=_MISSING, edgecolor=style.GREY, lw=0.5, label="Noise ceiling")
    axes.use_sticky_edges = False


def _legend(canvas: FigureBase) -> None:
    """Networks' names are too long for the usual six columns."""
    all_axes: Any = canvas.axes
    handles, labels = all_axes[0].get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    canvas.legend(entries.values(), entries, loc="outside lower center", ncols=3)


def _title(rows: pd.DataFrame) -> str:
    n, region = int(rows["n_subjects"].max()), wrapped(rows["region"].iloc[0], 70)
    return f"{region}: {n} subject{'' if n == 1 else 's'}, {rows['n_stimuli'].iloc[0]:,} stimuli"
