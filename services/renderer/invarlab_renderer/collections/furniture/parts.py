"""The solids that all furniture is made of.

A part is a stack of convex rings, skinned from each to the next and capped at both ends. `at` is
the middle of its underside. Under flat shading, parallel faces have one grey, so only bevels and
curves show where one part ends and the next begins.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from invarlab_renderer.collections.formats.surface import Surface

Part = NDArray[np.float64]  # (rings, points, 3)
Point = tuple[float, float, float]
Profile = Sequence[tuple[float, float]]

_BLOCK = np.array(
    [[(x, y, z) for x, z in ((0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5))] for y in (0, 1)]
)


def box(size: Point, at: Point) -> Part:
    part: Part = _BLOCK * size + at
    return part


def rounded_box(size: Point, at: Point, radius: float, steps: int = 1) -> Part:
    """One step gives a bevel, and three a cushion."""
    corners, outward = _rounding(steps)
    return corners * size + outward * min(radius, min(size) / 2) + at


def lathe(profile: Profile, at: Point, sides: int = 16, stretch: float = 1) -> Part:
    """(radius, height) pairs turned about the vertical, then stretched from front to back."""
    radii, heights = np.array(profile).T
    part: Part = radii[:, None, None] * (_circle(sides) * (1, 0, stretch)) + at
    part[..., 1] += heights[:, None]
    return part


def rod(start: Point, end: Point, radius: float, taper: float = 1, sides: int = 6) -> Part:
    dx, dy, dz = (b - a for a, b in zip(start, end, strict=True))
    tilt, heading = math.atan2(math.hypot(dx, dz), dy), math.atan2(dx, dz)
    level = (math.cos(heading), 0, -math.sin(heading))
    raised = (-level[2] * math.cos(tilt), -math.sin(tilt), level[0] * math.cos(tilt))
    ring = _circle(sides) @ (level, (0, 0, 0), raised) * radius
    return np.array([ring + start, ring * taper + end])


def relief(width: float, height: float, at: Point, profile: Profile) -> Part:
    """A rectangle that faces the front, moulded by (inset, forward) pairs."""
    x, y, z = at
    rings = []
    for inset, forward in profile:
        left, right = x - width / 2 + inset, x + width / 2 - inset
        low, high, front = y + inset, y + height - inset, z + forward
        rings.append(
            [(left, low, front), (right, low, front), (right, high, front), (left, high, front)]
        )
    return np.array(rings)


def arch(size: Point, at: Point, rise: float) -> Part:
    """An upright board with bevelled edges, whose top drops by `rise` towards the sides."""
    width, height, thickness = size
    across = _circle(16)[:8]
    top = across[:, [0, 2]] * (width / 2 / across[0, 0], rise) + (0, height / 2 - rise)
    outline = np.concatenate([top, [(-width / 2, -height / 2), (width / 2, -height / 2)]])
    inner = outline * (1 - thickness / width, 1 - thickness / height)
    part = np.empty((3, len(outline), 3))
    part[..., :2] = outline, outline, inner
    part[..., 2] = np.linspace(-thickness / 2, thickness / 2, 3)[:, None]
    part += (at[0], at[1] + height / 2, at[2])
    return part


def turned(parts: list[Part], axis: int, degrees: float, about: Point) -> list[Part]:
    """Anticlockwise about X, Y or Z (0, 1 or 2), as seen from that axis's positive end."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    a, b = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[a, a], matrix[a, b], matrix[b, a], matrix[b, b] = cos, sin, -sin, cos
    shift = np.array(about) - np.array(about) @ matrix
    return [part @ matrix + shift for part in parts]


def leaned_back(parts: list[Part], degrees: float, about: Point) -> list[Part]:
    return turned(parts, 0, -degrees, about)


def moved(parts: list[Part], by: Point) -> list[Part]:
    shift = np.array(by)
    return [part + shift for part in parts]


def mirrored(parts: list[Part], axis: int = 0) -> list[Part]:
    flip = np.ones(3)
    flip[axis] = -1
    return [part * flip for part in parts]


def both_sides(*parts: Part) -> list[Part]:
    return [*parts, *mirrored(list(parts))]


def four_corners(*parts: Part) -> list[Part]:
    front = both_sides(*parts)
    return front + mirrored(front, axis=2)


def centres(width: float, count: int) -> list[float]:
    """The middles of `count` equal shares of a width that is centred on zero."""
    return [width * ((index + 0.5) / count - 0.5) for index in range(count)]


def assemble(parts: list[Part]) -> Surface:
    skins = [_skin(part.shape[0], part.shape[1]) for part in parts]
    counts = np.array([part.size // 3 for part in parts])
    offsets = np.repeat(np.cumsum(counts) - counts, [len(skin) for skin in skins])
    vertices = np.concatenate(parts, axis=None).reshape(-1, 3)
    return Surface(vertices, np.concatenate(skins) + offsets[:, None])


@cache
def _circle(sides: int) -> NDArray[np.float64]:
    """Turned by half a side, so that four sides make an upright square."""
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    return np.stack([np.cos(angles), np.zeros(sides), np.sin(angles)], axis=1)


@cache
def _rounding(steps: int) -> tuple[Part, Part]:
    """For each point of a rounded unit box: its sharp corner, and its offset per unit radius."""
    quarter = np.linspace(0, np.pi / 2, steps + 1)
    around = np.concatenate([quarter + turn * np.pi / 2 for turn in range(4)])
    up = np.concatenate([quarter - np.pi / 2, quarter])[:, None]
    normals = np.stack(
        np.broadcast_arrays(np.cos(up) * np.cos(around), np.sin(up), np.cos(up) * np.sin(around)),
        axis=2,
    )
    corners = _BLOCK.repeat(steps + 1, axis=0).repeat(steps + 1, axis=1)
    return corners, normals.round(12) - np.sign(corners - (0, 0.5, 0))


@cache
def _skin(n_rings: int, n_points: int) -> NDArray[np.int64]:
    grid = np.arange(n_rings * n_points).reshape(n_rings, n_points)
    beside = np.roll(grid, -1, axis=1)
    triples = [(grid[:-1], beside[:-1], beside[1:]), (grid[:-1], beside[1:], grid[1:])]
    triples += [(np.full(n_points - 2, end[0]), end[1:-1], end[2:]) for end in grid[[0, -1]]]
    return np.concatenate([np.stack(triple, axis=-1).reshape(-1, 3) for triple in triples])
