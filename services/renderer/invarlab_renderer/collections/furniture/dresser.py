"""Chests of drawers: tall, wide, with doors, or under a mirror."""

from random import Random

from invarlab_renderer.collections.furniture.fittings import (
    Fronts,
    legs,
    sleds,
)
from invarlab_renderer.collections.furniture.parts import (
    Part,
    arch,
    both_sides,
    box,
    moved,
    relief,
    rounded_box,
)


def dresser(rng: Random) -> list[Part]:
    style = rng.choices(("tall", "wide", "doors"), (4, 4, 2))[0]
    if style == "tall":
        width, height = rng.uniform(0.6, 1), rng.uniform(0.8, 1.3)
    else:
        width, height = rng.uniform(1.05, 1.65), rng.uniform(0.6, 0.9)
    depth, lift = rng.uniform(0.4, 0.55), rng.uniform(0.05, 0.2)
    overhang, slab = rng.uniform(0, 0.08), rng.uniform(0.025, 0.05)
    parts = [
        box((width, height, depth), (0, lift, 0)),
        rounded_box((width + overhang, slab, depth + overhang), (0, lift + height, 0), 0.014),
    ]
    if lift < 0.09:
        flare = rng.choice((-0.08, 0.05))
        parts.append(rounded_box((width + flare, lift, depth + flare), (0, 0, 0), 0.015))
    elif rng.random() < 0.15:
        parts += sleds((width - 0.08, lift, depth), 0.03)
    else:
        parts += legs(rng, (width - 0.02, lift, depth - 0.02), rng.uniform(0.028, 0.045))
    margin = rng.uniform(0.015, 0.04)
    front = _front(rng, style, width - 2 * margin, height - 2 * margin)
    parts += moved(front, (0, lift + margin, depth / 2))
    if height < 0.9 and rng.random() < 0.22:
        parts += moved(_mirror(rng, width), (0, lift + height + slab, 0.04 - depth / 2))
    return parts


def _front(rng: Random, style: str, width: float, height: float) -> list[Part]:
    fronts = Fronts.draw(rng)
    rows = max(2, round(height / rng.uniform(0.18, 0.28)))
    if style == "doors":
        door = width * rng.uniform(0.24, 0.32)
        doors = both_sides(*fronts.door(door, height, ((width - door) / 2, 0, 0)))
        return doors + fronts.drawers(width - 2 * door, height, (0, 0, 0), rows, 1)
    columns = 1 if style == "tall" else rng.choice((1, 2, 2, 3))
    if rng.random() < 0.55:
        return fronts.drawers(width, height, (0, 0, 0), rows, columns)
    lower = height - 0.8 * height / rows
    small = fronts.drawers(width, height - lower, (0, lower, 0), 1, columns + 1)
    return small + fronts.drawers(width, lower, (0, 0, 0), rows - 1, columns)


def _mirror(rng: Random, dresser_width: float) -> list[Part]:
    width, height = dresser_width * rng.uniform(0.5, 0.8), rng.uniform(0.5, 0.75)
    if rng.random() < 0.5:
        return [arch((width, height, 0.07), (0, 0, 0), height * rng.uniform(0.2, 0.5))]
    frame = [(0, -0.02), (0, 0.01), (0.025, 0.035), (0.06, 0)]
    return [relief(width, height, (0, 0, 0), frame)]
