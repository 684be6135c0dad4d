"""Legs, bases and drawers, which several classes share."""

import math
from dataclasses import dataclass
from random import Random
from typing import Self

from invarlab_renderer.collections.furniture.parts import (
    Part,
    Point,
    both_sides,
    box,
    centres,
    four_corners,
    lathe,
    leaned_back,
    moved,
    relief,
    rod,
)

_TURNINGS = (
    ((0.5, 0), (0.8, 0.08), (0.55, 0.14), (1.3, 0.62), (0.65, 0.72), (1.2, 0.8), (1.2, 1)),
    ((0.9, 0), (0.6, 0.1), (1.4, 0.3), (0.6, 0.48), (1.4, 0.66), (0.7, 0.82), (1.2, 1)),
)


def legs(rng: Random, size: Point, radius: float) -> list[Part]:
    """Four legs under the corners of a (width, height, depth) frame."""
    width, height, depth = size
    x, z = width / 2 - radius, depth / 2 - radius
    match rng.choice(("square", "tapered", "round", "splayed", "turned")):
        case "square":
            leg = box((1.7 * radius, height, 1.7 * radius), (x, 0, z))
        case "tapered":
            leg = lathe([(0.7 * radius, 0), (1.4 * radius, height)], (x, 0, z), sides=4)
        case "round":
            leg = lathe([(0.85 * radius, 0), (0.85 * radius, height)], (x, 0, z), sides=8)
        case "splayed":
            splay = height * rng.uniform(0.1, 0.2)
            foot = (x + splay / 2, 0, z + splay / 3)
            leg = rod((x - splay / 2, height, z - splay / 3), foot, 1.1 * radius, 0.55, sides=8)
        case _:
            profile = [(r * radius, y * height) for r, y in rng.choice(_TURNINGS)]
            leg = lathe(profile, (x, 0, z), sides=6)
    return four_corners(leg)


def sleds(size: Point, bar: float) -> list[Part]:
    """A closed loop of square bar at each side."""
    width, height, depth = size
    x, z = (width - bar) / 2, (depth - bar) / 2
    return four_corners(box((bar, height, bar), (x, 0, z))) + both_sides(
        box((bar, bar, depth), (x, 0, 0)), box((bar, bar, depth), (x, height - bar, 0))
    )


def star_base(arms: int, reach: float, hub: float, foot: float, radius: float) -> list[Part]:
    """Arms that run from the height `hub` on the axis down to the height `foot`."""
    parts = []
    for arm in range(arms):
        angle = 2 * math.pi * (arm + 0.5) / arms
        x, z = reach * math.sin(angle), reach * math.cos(angle)
        parts.append(rod((0, hub, 0), (x, foot, z), radius, taper=0.7))
        parts.append(
            lathe([(0.7 * radius, 0), (1.2 * radius, foot / 2), (0.6 * radius, foot)], (x, 0, z), 6)
        )
    return parts


def raised_panel(width: float, height: float, at: Point, bevel: float = 0.02) -> Part:
    return relief(width, height, at, [(0, 0), (bevel, bevel)])


@dataclass(frozen=True)
class Fronts:
    """One piece's style of drawers and doors."""

    bevel: float
    framed: bool
    handle: list[Part]  # centred on the origin
    paired_from: float  # the width from which a drawer has two handles

    @classmethod
    def draw(cls, rng: Random) -> Self:
        size = rng.uniform(0.018, 0.028)
        reach = rng.uniform(0.05, 0.1)
        match rng.choice(("knob", "bar", "cup")):
            case "knob":
                knob = lathe([(size / 2, 0), (size, size), (size / 4, 2 * size)], (0, 0, 0), 6)
                handle = leaned_back([knob], -90, (0, 0, 0))
            case "bar":
                handle = [rod((-reach, 0, 0.012), (reach, 0, 0.012), 0.7 * size, sides=4)]
                handle = leaned_back(handle, 45, (0, 0, 0.012))
            case _:
                handle = [raised_panel(1.6 * reach, 2 * size, (0, -size, 0), 0.9 * size)]
        return cls(rng.uniform(0.014, 0.024), rng.random() < 0.3, handle, rng.uniform(0.55, 1.1))

    def drawers(
        self, width: float, height: float, at: Point, rows: int, columns: int
    ) -> list[Part]:
        wide, high = width / columns, height / rows
        drawer = [self._panel(wide, high)]
        for x in centres(wide, 2 if wide > self.paired_from else 1):
            drawer += moved(self.handle, (x, high / 2, self._face(high)))
        return [
            part
            for x in centres(width, columns)
            for row in range(rows)
            for part in moved(drawer, (at[0] + x, at[1] + row * high, at[2]))
        ]

    def door(self, width: float, height: float, at: Point) -> list[Part]:
        handle = moved(self.handle, (0, 0.75 * height, self._face(height)))
        return moved([self._panel(width, height), *handle], at)

    def _panel(self, width: float, height: float) -> Part:
        profile = [(0.003, 0), (self.bevel, self.bevel)]
        if self._has_frame(height):
            profile += [(self.bevel + 0.02, self.bevel), (self.bevel + 0.033, self._face(height))]
        return relief(width, height, (0, 0, 0), profile)

    def _has_frame(self, height: float) -> bool:
        return self.framed and height > 0.18

    def _face(self, height: float) -> float:
        return 0.003 if self._has_frame(height) else self.bevel
