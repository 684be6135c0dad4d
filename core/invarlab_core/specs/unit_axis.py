"""The factor that a unit study varies: the order of its levels, their distances and their names."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from invarlab_core.levels import level_text

Level = float | str
Spacing = Literal["linear", "logarithmic", "circular", "ordinal", "nominal"]

# Sums of steps such as 0.1 must equal what a user would type.
_DIGITS = 9


@dataclass(frozen=True)
class Axis:
    factor: str
    noun: str
    """As a sentence names it."""
    spacing: Spacing
    unit: str
    reference: Level
    """Ranges are measured around it, and detectors are trained at it."""
    levels: list[Level]
    """The tuning series, in order."""

    @property
    def is_ordered(self) -> bool:
        return self.spacing != "nominal"

    def position(self, level: Level) -> float:
        """Where a level lies: in the factor's unit, in octaves, or by rank."""
        if self.spacing in ("ordinal", "nominal"):
            return self.levels.index(level)
        if self.spacing == "logarithmic":
            return math.log2(float(level))
        if self.spacing == "circular" and abs(turn := float(level) - float(self.reference)) > 180:
            return float(self.reference) + math.remainder(turn, 360)
        return float(level)

    def offset(self, level: Level) -> float:
        """From the reference, signed."""
        return round(self.position(level) - self.position(self.reference), _DIGITS)

    def in_order(self, levels: Iterable[Level]) -> list[Level]:
        return sorted(levels, key=self.position)

    def within(self, bound: float) -> list[Level]:
        """The levels no further than that from the reference; if nominal, all unless it is 0."""
        reach = bound + 10**-_DIGITS if self.is_ordered or not bound else math.inf
        return [level for level in self.levels if abs(self.offset(level)) <= reach]

    @property
    def reach(self) -> float:
        return max(abs(self.offset(level)) for level in self.levels)

    @property
    def is_closed(self) -> bool:
        """Whether the levels go all the way round, so that the last lies next to the first."""
        gaps = self._gaps
        return self.spacing == "circular" and 360 - sum(gaps) <= max(gaps) + 10**-_DIGITS

    @property
    def edges(self) -> list[float]:
        """Each level stands for the positions that are nearer to it than to its neighbours."""
        places, gaps = [self.position(level) for level in self.levels], self._gaps
        first, last = (360 - sum(gaps),) * 2 if self.is_closed else (gaps[0], gaps[-1])
        middles = [(low + high) / 2 for low, high in pairwise(places)]
        return [places[0] - first / 2, *middles, places[-1] + last / 2]

    @property
    def widths(self) -> list[float]:
        return [high - low for low, high in pairwise(self.edges)]

    @property
    def span_unit(self) -> str:
        """Of a distance between levels."""
        by_spacing = {"logarithmic": "octaves", "ordinal": "steps", "nominal": "levels"}
        return by_spacing.get(self.spacing, self.unit)

    @property
    def span_suffix(self) -> str:
        return _suffix(self.span_unit)

    @property
    def span_digits(self) -> int:
        """Enough decimals to tell one step from the next."""
        return max(0, 1 - math.floor(math.log10(min(self._gaps))))

    @property
    def label(self) -> str:
        return titled(self.noun, self.unit)

    def short(self, level: Level) -> str:
        """Rounded, unless that would confuse two of the levels."""
        is_clear = len(set(map(_rounded, self.levels))) == len(self.levels)
        return _rounded(level) if is_clear else level_text(level)

    def text(self, level: Level) -> str:
        multiple = "\N{MULTIPLICATION SIGN}" * (self.spacing == "logarithmic" and not self.unit)
        return self.short(level) + ("°" if self.unit == "°" else multiple)

    def named(self, level: Level) -> str:
        """For a sentence."""
        return f"{self.noun} {self.text(level)}"

    def span(self, distance: float) -> str:
        return f"{distance:.3g}{self.span_suffix}"

    @property
    def _gaps(self) -> list[float]:
        return [high - low for low, high in pairwise(map(self.position, self.levels))]


def _rounded(level: Level) -> str:
    text = level_text(level)
    return text if isinstance(level, str) or len(text) <= 6 else level_text(f"{level:.3g}")


def titled(words: str, unit: str) -> str:
    return words[0].upper() + words[1:] + (f" ({unit})" if unit else "")


def _suffix(unit: str) -> str:
    return unit if unit in ("", "°") else f" {unit}"
