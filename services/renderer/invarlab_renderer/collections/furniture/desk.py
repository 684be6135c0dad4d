"""Desks: a knee hole between drawers, legs or panels, and sometimes shelves on top."""

from random import Random

from invarlab_renderer.collections.furniture.fittings import (
    Fronts,
    legs,
)
from invarlab_renderer.collections.furniture.parts import (
    Part,
    Point,
    both_sides,
    box,
    four_corners,
    mirrored,
    moved,
    rounded_box,
)


def desk(rng: Random) -> list[Part]:
    width, depth, height = rng.uniform(1.1, 1.8), rng.uniform(0.55, 0.8), rng.uniform(0.68, 0.76)
    thickness = rng.uniform(0.03, 0.055)
    fronts = Fronts.draw(rng)
    unit = (min(rng.uniform(0.36, 0.48), 0.3 * width), height, depth)
    x = (width - unit[0]) / 2
    parts = [rounded_box((width + 0.06, thickness, depth + 0.06), (0, height, 0), 0.012)]

    style = rng.choices(("double", "single", "open", "hanging"), (3, 4, 2, 2))[0]
    if style == "hanging":
        drop = rng.uniform(0.26, 0.36)
        parts += legs(rng, (width, height, depth), 0.027)
        parts.append(box((unit[0], drop, depth - 0.04), (x - 0.04, height - drop, 0)))
        parts += fronts.drawers(unit[0], drop, (x - 0.04, height - drop, depth / 2 - 0.02), 2, 1)
    else:
        pedestal = moved(_pedestal(rng, fronts, unit), (x, 0, 0))
        if style == "double":
            parts += both_sides(*pedestal)
        elif style == "open":
            parts += pedestal + moved(_shelves(unit, rng.randint(1, 3), 1), (-x, 0, 0))
        else:
            parts += pedestal + moved(_end(rng, height, depth), (0.025 - width / 2, 0, 0))
        if rng.random() < 0.45:
            drop = height * rng.uniform(0.3, 0.6)
            parts.append(box((width - 0.04, drop, 0.02), (0, height - drop, 0.04 - depth / 2)))
    if rng.random() < 0.55:
        left = (unit[0] if style in ("double", "open") else 0.04) - width / 2
        span = width / 2 - unit[0] - left
        parts.append(box((span, 0.11, depth - 0.06), (left + span / 2, height - 0.11, 0)))
        parts += fronts.drawers(
            span, 0.11, (left + span / 2, height - 0.11, depth / 2 - 0.03), 1, 1
        )
    if rng.random() < 0.28:
        hutch = (width * rng.choice((0.5, 1, 1)), rng.uniform(0.2, 0.6), 0.26)
        shelves = _shelves(hutch, 1 if hutch[1] < 0.4 else 2, rng.randint(1, 4))
        parts += moved(shelves, ((width - hutch[0]) / 2, height + thickness, 0.13 - depth / 2))
    return mirrored(parts) if rng.random() < 0.5 else parts


def _pedestal(rng: Random, fronts: Fronts, size: Point) -> list[Part]:
    width, height, depth = size
    lift, front = rng.uniform(0.04, 0.16), depth / 2
    parts = [box((width, height - lift, depth), (0, lift, 0))]
    if lift > 0.1:
        parts += four_corners(box((0.04, lift, 0.04), (width / 2 - 0.03, 0, front - 0.03)))
    else:
        parts.append(box((width - 0.03, lift, depth - 0.06), (0, 0, 0)))
    if rng.random() < 0.3:
        parts += fronts.drawers(width, 0.16, (0, height - 0.16, front), 1, 1)
        return parts + fronts.door(width, height - lift - 0.16, (0, lift, front))
    return parts + fronts.drawers(width, height - lift, (0, lift, front), rng.randint(2, 4), 1)


def _end(rng: Random, height: float, depth: float) -> list[Part]:
    """What holds up the end that has no pedestal."""
    style = rng.choice(("panel", "posts", "loop"))
    if style == "panel":
        return [box((0.04, height, depth), (0, 0, 0))]
    parts = [box((0.05, height, 0.05), (0, 0, end * (depth / 2 - 0.025))) for end in (-1, 1)]
    return [*parts, box((0.05, 0.04, depth), (0, 0, 0))] if style == "loop" else parts


def _shelves(size: Point, rows: int, columns: int) -> list[Part]:
    width, height, depth = size
    board = 0.028
    uprights = [(width - board) * (column / columns - 0.5) for column in range(columns + 1)]
    levels = [(height - board) * row / rows for row in range(rows + 1)]
    return [box((board, height, depth), (x, 0, 0)) for x in uprights] + [
        box((width, board, depth), (0, y, 0)) for y in levels
    ]
