"""Within and across similarity by level, in a panel for each region or layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures.pattern_marks import column, multiples, shortened
from invarlab_analysis.figures.style import BLUE, GREY, ORANGE, Drawing, say_empty
from invarlab_analysis.stats.arrays import Floats

_MAX_TICKS = 6
_MAX_MARKED = 15
# Below this range, ticks on r would all read 1.
_NARROW = 1e-3


@dataclass(frozen=True)
class LevelAxis:
    label: str
    levels: Sequence[str | float]
    """In the order of each panel's rows."""
    logarithmic: bool
    nominal: bool = False
    """Even if they are numbers."""

    @property
    def ordered(self) -> bool:
        return not self.nominal and not any(isinstance(level, str) for level in self.levels)

    @property
    def places(self) -> Floats:
        if not self.ordered:
            return np.arange(len(self.levels), dtype=float)
        values = np.array(self.levels, float)
        return np.log(values) if self.logarithmic else values


def curves_figure(
    panels: Sequence[tuple[str, pd.DataFrame]], axis: LevelAxis, columns: int, heading: str = ""
) -> Drawing:
    order = np.argsort(axis.places)
    x = axis.places[order]
    ticks = order[:: -(-len(order) // _MAX_TICKS)] if axis.ordered else order
    names = [shortened(str(axis.levels[tick]), 16) for tick in ticks]
    crowded = sum(len(name) + 1 for name in names) > 100 / columns

    regions = [rows for _, rows in panels if rows["layer"].isna().all()]
    recorded = [column(rows, name) for rows in regions for name in ("within", "across")]

    def draw(place: int, axes: Axes) -> None:
        rows = panels[place][1].iloc[order]
        both = np.r_[column(rows, "within"), column(rows, "across")]
        if np.isnan(both).all():
            return say_empty(axes, "undefined" if rows["layer"].isna().all() else "unresolved")
        for name, colour, marker in (("within", BLUE, "o"), ("across", ORANGE, "s")):
            axes.vlines(
                x, column(rows, f"{name}_low"), column(rows, f"{name}_high"), colour, lw=0.9
            )
            look = "-" * axis.ordered + marker * (len(x) <= _MAX_MARKED or not axis.ordered)
            axes.plot(x, column(rows, name), look, color=colour, ms=2.5, label=name.capitalize())
        axes.plot(
            x, column(rows, "self"), "--", color=GREY, lw=0.9, label="Self (ceiling)", zorder=1
        )
        axes.set_xticks(axis.places[ticks], names, rotation=90 * crowded, size=7 - (columns > 4))
        axes.margins(x=0.08)
        if rows["layer"].isna().all():
            # Regions share a scale. Layers cannot, since theirs differ by orders of magnitude.
            axes.update_datalim([(x[0], np.nanmin(recorded)), (x[0], np.nanmax(recorded))])
        if np.nanmin(both) > 1 - _NARROW:
            axes.yaxis.set_major_formatter(_as_distance)
        return None

    height = (1.7 if columns < 5 else 1.15) + 0.05 * crowded * max(map(len, names))
    titles = [title for title, _ in panels]
    return multiples(titles, columns, height, (axis.label, "Similarity (r)"), draw, heading)


def _as_distance(r: float, _: float) -> str:
    return (
        "1"
        if abs(1 - r) < 1e-15
        else f"1 {'–' if r < 1 else '+'} {abs(1 - r):.2g}".replace("e-0", "e-")
    )
