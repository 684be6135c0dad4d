"""Transformations. Each entry of FACTORS has a module of its name in the renderer's `effects`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from invarlab_core.levels import level_text
from invarlab_core.specs.base import Distinct

Scale = Literal["linear", "logarithmic", "circular", "nominal"]


@dataclass(frozen=True)
class Factor:
    """A distance is signed, from the neutral level, and in octaves on a logarithmic scale."""

    name: str
    title: str
    unit: str
    """Of levels. Those of a logarithmic factor are multiples, and have none."""
    scale: Scale
    neutral: float
    """The level that changes nothing."""
    lowest: float
    highest: float
    step: float
    """The distance between a unit study's tuning levels, from which its other defaults follow."""
    needs_meshes: bool = False
    needs_orientation: bool = False
    object_size: float = 0.9
    """The default diameter of the circle around a transformed object, in frame widths."""
    view_size: float = 1
    """The same in matched views. It leaves room for all default levels."""
    viewpoint: tuple[float, float] = (0, 0)
    """The default azimuth and elevation of meshes in matched views."""
    largest_object: Callable[[float], float] = lambda level: 1
    """The largest diameter that stays in the frame at a level."""

    @property
    def label(self) -> str:
        """For an axis of levels."""
        return f"{self.title} ({self.unit})" if self.unit else self.title

    @property
    def distance_unit(self) -> str:
        return "octaves" if self.scale == "logarithmic" else self.unit

    def level_label(self, level: float) -> str:
        return _with_unit(level, self.unit or "\N{MULTIPLICATION SIGN}")

    def distance_label(self, distance: float) -> str:
        return _with_unit(distance, self.distance_unit)

    def to_distance(self, level: float) -> float:
        if self.scale == "logarithmic":
            return math.log2(level / self.neutral)
        return level - self.neutral

    def to_level(self, distance: float) -> float:
        if self.scale == "logarithmic":
            return self.neutral * math.exp2(distance)
        return self.neutral + distance

    @property
    def sides(self) -> tuple[int, int]:
        """The directions in which levels lie from the neutral one: (-1, 1), (0, 1) or (-1, 0)."""
        return -(self.lowest < self.neutral), int(self.highest > self.neutral)

    def within(self, width: float) -> float:
        """How far from the neutral level a range of this whole width reaches."""
        below, above = self.sides
        return width / (above - below)

    def draw(self, within: float, uniform: float) -> float:
        """The level at `uniform`, from 0 to 1, of the way through a range."""
        below, above = self.sides
        return self.to_level(within * ((above - below) * uniform + below))

    def series(self, limit: float, step: float) -> list[float]:
        """Rising levels, `step` apart and through the neutral one, out to the distance `limit`."""
        (below, above), count = self.sides, round(limit / step)
        places = range(below * count, above * count + 1)
        return [round(self.to_level(step * place), 6) for place in places]

    @property
    def default_within(self) -> float:
        """The jitter under which selective units are chosen."""
        return self.within(self._steps(4))

    @property
    def default_levels(self) -> list[float]:
        """The five that tell invariant units from specific ones."""
        return self.series(self.within(self._steps(8)), self._steps(2))

    @property
    def default_limit(self) -> float:
        """Of the 13 tuning levels."""
        return self.within(self._steps(12))

    @property
    def default_ranges(self) -> list[float]:
        """The whole widths at which detection is tested."""
        return [self._steps(count) for count in range(0, 13, 2)]

    @property
    def default_range(self) -> float:
        """The one of them at which it is trained, which `default_levels` span."""
        return self._steps(8)

    def _steps(self, count: int) -> float:
        return round(float(count * self.step), 6)

    def require_levels(self, levels: Sequence[float]) -> None:
        """For a spec's validator, as is `require_reach`."""
        if not all(self.lowest <= level <= self.highest for level in levels):
            raise ValueError(f"{self.name} runs from {self.lowest:g} to {self.highest:g}")
        if self.scale == "circular" and len({level % 360 for level in levels}) < len(levels):
            raise ValueError(f"two levels of {self.name} are the same angle")
        if len(set(map(level_text, levels))) < len(levels):
            raise ValueError(f"two levels of {self.name} agree to 12 digits")

    def require_reach(self, within: float) -> None:
        ends = [abs(self.to_distance(level)) for level in (self.lowest, self.highest)]
        most = 180 if self.scale == "circular" else math.floor(100 * min(filter(None, ends))) / 100
        if within > most:
            raise ValueError(
                f"{self.name} reaches at most {self.distance_label(most)} from {self.neutral:g}"
            )


def _with_unit(value: float, unit: str) -> str:
    number = f"{float(f'{value:.4g}') + 0.0:g}"
    if len(unit) == 1:
        return number + unit
    return f"{number} {unit.removesuffix('s') if number in ('1', '-1') else unit}"


def _angle(name: str, title: str, **traits: Any) -> Factor:
    return Factor(name, title, "°", "circular", 0, -360, 360, 15, **traits)


_OF_MESHES: dict[str, Any] = {"needs_meshes": True, "needs_orientation": True}
_SMALL: dict[str, Any] = {"object_size": 0.4, "view_size": 0.5}
_MOVED: dict[str, Any] = _SMALL | {"largest_object": lambda offset: 1 - 2 * abs(offset)}
_SCALED: dict[str, Any] = _SMALL | {"largest_object": lambda scale: 1 / scale}

FACTORS = {
    factor.name: factor
    for factor in (
        _angle("rotation", "Rotation"),
        _angle("azimuth", "Azimuth", **_OF_MESHES),
        Factor("elevation", "Elevation", "°", "linear", 0, -89, 89, 10, **_OF_MESHES),
        Factor("x", "Horizontal position", "frame widths", "linear", 0, -0.5, 0.5, 0.04, **_MOVED),
        Factor("y", "Vertical position", "frame heights", "linear", 0, -0.5, 0.5, 0.04, **_MOVED),
        Factor("scale", "Scale", "", "logarithmic", 1, 0.02, 50, 0.15, **_SCALED),
        # From the front a box shows one face, whose brightness the matching would take away.
        _angle("light", "Light azimuth", needs_meshes=True, viewpoint=(30, 20)),
        Factor("contrast", "Contrast", "", "logarithmic", 1, 0.01, 1, 0.25),
        Factor("blur", "Blur s.d.", "pixels", "linear", 0, 0, 64, 0.5),
    )
}


def _known_factor(name: str) -> str:
    if name not in FACTORS:
        raise ValueError(f"give one of {', '.join(FACTORS)}")
    return name


def _one_known_factor(transform: dict[str, list[float]]) -> dict[str, list[float]]:
    if len(transform) != 1 or not transform.keys() <= FACTORS.keys():
        raise ValueError(f"give the levels of one of {', '.join(FACTORS)}")
    ((name, levels),) = transform.items()
    FACTORS[name].require_levels(levels)
    return transform


FactorName = Annotated[str, AfterValidator(_known_factor)]
Transform = Annotated[
    dict[str, Annotated[Distinct[float], Field(min_length=2, max_length=360)]],
    AfterValidator(_one_known_factor),
]
