"""Cross-level decoding: train-by-test heat maps, and accuracy along the layers."""

import math
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from invarlab_analysis.figures.pattern_marks import column, multiples, shortened, with_band
from invarlab_analysis.figures.style import BLUE, GREEN, GREY, INK, Drawing, say_empty

_MAX_TICKS = 7
_MAX_WRITTEN = 5
_COLOURS = mpl.colormaps["viridis"].with_extremes(bad="#E8E8E8")


def matrices_figure(
    panels: Sequence[tuple[str, pd.DataFrame]], levels: Sequence[str | float], label: str
) -> Drawing:
    """Of rows with `train_level`, `test_level` and `accuracy`. Rows of one cell are averaged."""
    columns = min(max(len(panels), 2), 4)
    n_rows = math.ceil(len(panels) / columns)
    ticks = range(0, len(levels), math.ceil(len(levels) / _MAX_TICKS))
    names = [shortened(str(levels[tick]), 16) for tick in ticks]
    crowded = sum(len(name) + 1 for name in names) > 88 / columns

    def draw(canvas: FigureBase) -> None:
        grid, drawn = canvas.add_gridspec(n_rows, columns), []
        for place, (title, rows) in enumerate(panels):
            drawn.append(axes := canvas.add_subplot(grid[divmod(place, columns)]))
            lines = [shortened(line, 100 // columns) for line in title.split("\n")]
            axes.set_title("\n".join(lines), fontsize=8, y=1, pad=3)
            _heat_map(axes, _matrix(rows, levels))
            lowest, leftmost = place + columns >= len(panels), place % columns == 0
            axes.set_xticks(ticks, names if lowest else [""] * len(names), rotation=90 * crowded)
            axes.set_yticks(ticks, names if leftmost else [""] * len(names))
            axes.set(xlabel=f"Test: {label}" * lowest, ylabel=f"Train: {label}" * leftmost)
        scale = ScalarMappable(Normalize(0, 1), _COLOURS)
        canvas.colorbar(scale, ax=drawn, label="Accuracy", shrink=min(0.8, 1.2 / n_rows))

    height = min(6 / columns, 2) * n_rows + 0.1 * n_rows + 0.45
    return Drawing(height + 0.05 * crowded * max(map(len, names)), draw)


def by_layer_figure(
    panels: Sequence[tuple[str, pd.DataFrame]], pixels: float = np.nan, heading: str = ""
) -> Drawing:
    """Of rows with `layer_index` and a decoding's summary columns; `pixels` is their `across`."""
    columns = 3 if len(panels) <= 6 else 5

    def draw(place: int, axes: Axes) -> None:
        rows = panels[place][1]
        if rows["across"].isna().all():
            return say_empty(axes, "undefined")
        x = column(rows, "layer_index")
        if rows["same"].notna().any():
            with_band(axes, x, rows, "same", color=BLUE, label="Same level")
        with_band(axes, x, rows, "across", color=GREEN, label="Across levels")
        if np.isfinite(pixels):
            axes.axhline(pixels, color=GREY, ls="--", lw=0.9, label="Pixels, across levels")
        axes.axhline(rows["chance"].astype(float).mean(), color=INK, ls=":", lw=0.8, label="Chance")
        axes.set(ylim=(-0.02, 1.02), yticks=[0, 0.5, 1] if place % columns == 0 else [])
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        return None

    titles, height = [title for title, _ in panels], 1.8 if columns == 3 else 1.0
    return multiples(titles, columns, height, ("Layer", "Accuracy"), draw, heading)


def _matrix(rows: pd.DataFrame, levels: Sequence[str | float]) -> pd.DataFrame:
    cells = rows.astype({"accuracy": float}).groupby(["train_level", "test_level"], sort=False)
    means = cells["accuracy"].mean().to_dict()
    return pd.DataFrame([[means.get((train, test), np.nan) for test in levels] for train in levels])


def _heat_map(axes: Axes, matrix: pd.DataFrame) -> None:
    values = matrix.to_numpy(float)
    axes.imshow(values, cmap=_COLOURS, vmin=0, vmax=1, interpolation="none")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if len(values) <= _MAX_WRITTEN:
        for train, test in np.argwhere(np.isfinite(values)):
            colour = INK if values[train, test] > 0.6 else "white"
            text = f"{values[train, test]:.2f}"
            axes.text(test, train, text, ha="center", va="center", size=6, color=colour)
