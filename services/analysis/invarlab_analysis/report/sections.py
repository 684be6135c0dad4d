"""The parts of a report, and the wording of its numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from invarlab_analysis.figures.pictures import Picture, picture
from invarlab_analysis.figures.style import Drawing
from invarlab_analysis.stats.across_networks import Estimate


@dataclass(frozen=True)
class Plot:
    name: str
    drawing: Drawing
    caption: str
    figure: int | None = None
    """The figure of Cheon, Baek & Paik (2022) in whose counterpart it is a panel."""

    @cached_property
    def picture(self) -> Picture:
        return picture(self.drawing)


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    title: str
    finding: str
    """One sentence in plain words; the report opens with these."""
    method: str = ""
    plots: Sequence[Plot] = ()
    grid: Grid | None = None


def number(value: float, digits: int = 0, unit: str = "") -> str:
    return "–" if math.isnan(value) else f"{value:,.{digits}f}{unit}"


def p_value(p: float) -> str:
    """What follows the letter p."""
    return "undefined" if math.isnan(p) else f"= {p:.2g}"


def mean_and_sd(estimate: Estimate | None, digits: int = 0, unit: str = "") -> str:
    if estimate is None:
        return "–"
    spread = f" ± {number(estimate.sd, digits, unit)}" if estimate.n > 1 else ""
    return number(estimate.mean, digits, unit) + spread


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)
