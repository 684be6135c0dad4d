"""The marks and layouts that the figures of a pattern study share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from invarlab_analysis.figures.style import Drawing, legend_below
from invarlab_analysis.stats.arrays import Floats

_TITLE_CHARACTERS = 120


def column(rows: pd.DataFrame, name: str) -> Floats:
    return rows[name].to_numpy(float, na_value=np.nan)


def shortened(text: str, length: int) -> str:
    """The end is kept, since that is where a name says that its data are simulated."""
    tail = max(12, length // 2)
    return text if len(text) <= length else f"{text[: length - tail - 1]}…{text[-tail:]}"


def evenly_spaced(n: int, most: int) -> list[int]:
    """Which of n things to show, from the first to the last."""
    return [round(place) for place in np.linspace(0, n - 1, min(n, most))]


def multiples(
    titles: Sequence[str],
    columns: int,
    height: float,
    labels: tuple[str, str],
    draw: Callable[[int, Axes], None],
    heading: str = "",
) -> Drawing:
    """A panel for each title, with the x and y labels on the outer ones."""
    columns = min(columns, max(len(titles), 2))
    rows = math.ceil(len(titles) / columns)

    def draw_all(canvas: FigureBase) -> None:
        grid = canvas.add_gridspec(rows, columns)
        for place, title in enumerate(titles):
            axes = canvas.add_subplot(grid[divmod(place, columns)])
            lines = [shortened(line, _TITLE_CHARACTERS // columns) for line in title.split("\n")]
            # A stated height spares Matplotlib the search for a free one, on every draw.
            axes.set_title("\n".join(lines), fontsize=7 if columns > 3 else 8, y=1, pad=3)
            axes.locator_params(axis="y", nbins=3)
            draw(place, axes)
            if place + columns >= len(titles):
                axes.set_xlabel(labels[0])
            if place % columns == 0:
                axes.set_ylabel(labels[1])
        if heading:
            canvas.suptitle(heading, fontsize=9)
        legend_below(canvas)

    return Drawing(height * rows + 0.6 + 0.2 * bool(heading), draw_all)


def with_band(axes: Axes, x: Floats, rows: pd.DataFrame, name: str, /, **line: Any) -> None:
    """A column, within its `_low` and `_high` columns. A lone point gets a dot and a bar."""
    values, low, high = (column(rows, name + end) for end in ("", "_low", "_high"))
    defined = np.pad(np.isfinite(values), 1)
    alone = defined[1:-1] & ~defined[:-2] & ~defined[2:]
    axes.plot(x, values, **line)
    axes.fill_between(x, low, high, color=line["color"], alpha=0.2, lw=0)
    if alone.any():
        axes.plot(x[alone], values[alone], ".", color=line["color"])
        axes.vlines(x[alone], low[alone], high[alone], color=line["color"], lw=0.8)
