"""The unit study's figures for recorded neurons, with a panel for each region."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from invarlab_analysis.figures import style
from invarlab_analysis.figures.pattern_curves import LevelAxis
from invarlab_analysis.figures.pattern_marks import multiples, shortened

Panels = Sequence[tuple[str, pd.DataFrame]]
GROUPS = {
    "invariant": "invariant",
    "specific_center": "specific to reference",
    "specific_all": "any specific",
    "responsive_unselective": "responsive",
    "non_selective": "non-selective",
    "all": "all neurons",
}
_COLOURS = (style.RED, style.BLUE, style.SKY, style.GREEN, style.GREY, style.PURPLE)
_MAX_CLASSES = 16
_MAX_TICKS = 7


def counts_figure(panels: Panels) -> style.Drawing:
    def draw(place: int, axes: Axes) -> None:
        rows = panels[place][1]
        counts = rows[["n_units", "n_keep_class", "n_by_chance"]].astype(float)
        totals = counts.groupby(rows["class"], sort=False).sum(skipna=False)
        shown = totals.sort_values("n_units", ascending=False, kind="stable")[:_MAX_CLASSES]
        x, names = np.arange(len(shown)), [shortened(str(name), 16) for name in shown.index]
        axes.bar(x, shown["n_units"], 0.7, color=style.SKY, label="Selective")
        axes.bar(x, shown["n_keep_class"], 0.35, color=style.BLUE, label="Keep their class")
        axes.hlines(shown["n_by_chance"], x - 0.35, x + 0.35, style.RED, label="By chance")
        axes.set_xticks(x, names, rotation=45, ha="right", rotation_mode="anchor")
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.set_ylim(0, 1.05 * max(shown.max().max(), 1))

    many = any(rows["class"].nunique() > _MAX_CLASSES for _, rows in panels)
    label = f"The {_MAX_CLASSES} classes with most" if many else "Class"
    return multiples([title for title, _ in panels], 3, 2.0, (label, "Neurons"), draw)


def tuning_figure(panels: Panels, axis: LevelAxis) -> style.Drawing:
    order = np.argsort(axis.places)
    levels, x = [axis.levels[at] for at in order], axis.places[order]
    every = -(-len(levels) // _MAX_TICKS)
    names = [shortened(str(level), 16) for level in levels]

    def draw(place: int, axes: Axes) -> None:
        rows = panels[place][1]
        rows = rows[rows["relative_response"].notna()]
        if rows.empty:
            return style.say_empty(axes, "no classified neurons")
        groups = [("invariant", style.RED, rows[rows["type"] == "invariant"])] + [
            (
                f"specific {name}",
                style.level_colour(list(x), at),
                rows[rows["preferred_level"] == level],
            )
            for level, name, at in zip(levels, names, x, strict=True)
        ]
        for label, colour, group in groups:
            if len(group):
                weighted = group["relative_response"].astype(float) * group["n_units"]
                total, n = (
                    each.groupby(group["level"], sort=False).sum()
                    for each in (weighted, group["n_units"])
                )
                look = "o-" if axis.ordered else "o:"
                axes.plot(x, (total / n).reindex(levels), look, color=colour, ms=3, label=label)
        crowded = sum(map(len, names[::every])) > 30
        axes.set_xticks(x[::every], names[::every], rotation=90 * crowded)
        axes.set_ylim(0, 1.05)
        return None

    titles = [title for title, _ in panels]
    return multiples(titles, 3, 1.9, (axis.label, "Response / peak"), draw)


def detection_figure(panels: Panels) -> style.Drawing:
    """Of rows whose `task` is 0 after training at all levels, and 2 after the reference."""

    def draw(place: int, axes: Axes) -> None:
        rows = panels[place][1]
        for task, side, hatch, label in (
            (0, -1, "////", "all levels"),
            (2, 1, "", "the reference"),
        ):
            own = rows[rows["task"] == task]
            scores = [own.loc[own["units"] == name, "accuracy"] for name in GROUPS]
            style.bars_with_dots(axes, list(GROUPS.values()), scores, _COLOURS, side, hatch)
            axes.bar(
                0, 0, fc="white", ec=style.INK, lw=0.5, hatch=hatch, label=f"Trained at {label}"
            )
        axes.axhline(0.5, color=style.INK, lw=0.6, ls="--")
        axes.set_ylim(min(0.45, rows["accuracy"].min() - 0.02), 1.01)

    return multiples([title for title, _ in panels], 3, 2.4, ("", "Accuracy"), draw)
