"""Dining, office and cantilever chairs."""

from random import Random

from invarlab_renderer.collections.furniture.fittings import (
    legs,
    sleds,
    star_base,
)
from invarlab_renderer.collections.furniture.parts import (
    Part,
    Point,
    arch,
    both_sides,
    box,
    centres,
    lathe,
    leaned_back,
    moved,
    rod,
    rounded_box,
)


def chair(rng: Random) -> list[Part]:
    width, depth, height = rng.uniform(0.4, 0.54), rng.uniform(0.4, 0.5), rng.uniform(0.38, 0.48)
    base = rng.choices(("legs", "swivel", "cantilever", "sleds"), (11, 4, 2, 2))[0]
    padded = base == "swivel" or rng.random() < 0.45
    thickness = rng.uniform(0.06, 0.1) if padded else rng.uniform(0.03, 0.045)
    top = height + thickness
    if base != "cantilever" and base != "sleds" and rng.random() < 0.2:
        radius = 0.64 * width
        edge = [(0.9 * radius, 0), (radius, thickness / 2), (0.9 * radius, thickness)]
        seat = lathe(edge, (0, height, 0), stretch=depth / width)
    else:
        size = (width, thickness, depth)
        seat = rounded_box(size, (0, height, 0), thickness / 2.5, 2 if padded else 1)

    if base == "swivel":
        style = "cushion"
    else:
        style = rng.choice(("slats", "spindles", "ladder", "cross", "band", "arch", "cushion"))
    back = _back(rng, style, width, rng.uniform(0.38, 0.62))
    back = moved(
        leaned_back(back, rng.uniform(3, 14), (0, 0, 0)), (0, top - 0.02, 0.02 - depth / 2)
    )
    parts = [seat, *back, *_base(rng, base, (width, height, depth))]
    if rng.random() < (0.75 if base == "swivel" else 0.25):
        parts += _arms(rng, width, depth, height, top + rng.uniform(0.16, 0.22))
    return parts


def _base(rng: Random, style: str, size: Point) -> list[Part]:
    width, height, depth = size
    x, z = width / 2 - 0.02, depth / 2 - 0.02
    if style == "swivel":
        column = [
            (0.035, 0.08),
            (0.035, 0.25),
            (0.022, 0.25),
            (0.022, height - 0.05),
            (0.1, height),
        ]
        star = star_base(rng.choice((4, 5, 5)), rng.uniform(0.27, 0.34), 0.12, 0.06, 0.024)
        return [lathe(column, (0, 0, 0), sides=8), *star]
    if style == "sleds":
        return sleds(size, rng.uniform(0.02, 0.035))
    if style == "cantilever":
        tube = rng.uniform(0.014, 0.019)
        return [
            *both_sides(rod((x, height, z), (x, 0, z), tube), rod((x, 0, z), (x, 0, -z), tube)),
            rod((-x, 0, -z), (x, 0, -z), tube),
        ]
    parts = legs(rng, (width - 0.02, height, depth - 0.02), rng.uniform(0.017, 0.027))
    if rng.random() < 0.5:
        parts.append(box((2 * x - 0.02, 0.05, 2 * z - 0.02), (0, height - 0.05, 0)))
    if rng.random() < 0.45:
        x, y, z = x - 0.01, height * rng.uniform(0.35, 0.5), z - 0.01
        parts += [*both_sides(rod((x, y, -z), (x, y, z), 0.012)), rod((-x, y, 0), (x, y, 0), 0.012)]
    return parts


def _back(rng: Random, style: str, width: float, height: float) -> list[Part]:
    """Upright, and standing on the origin."""
    x = width / 2 - 0.02
    if style == "cushion":
        gap = rng.choice((0, rng.uniform(0.06, 0.14)))
        size = (width * rng.uniform(0.85, 1), height - gap, rng.uniform(0.06, 0.1))
        spine = box((0.08, gap + 0.12, 0.025), (0, -0.04, -0.03))
        return [rounded_box(size, (0, gap, 0), 0.045, 3), spine]
    if style == "arch":
        gap = height * rng.uniform(0, 0.35)
        board = arch((width, height - gap, 0.04), (0, gap, 0), rng.uniform(0.04, 0.18))
        return [board, *both_sides(box((0.035, gap + 0.05, 0.03), (x, -0.02, 0)))]

    crest = rng.uniform(0.12, 0.2) if style == "band" else rng.uniform(0.06, 0.1)
    flare = rng.uniform(1.05, 1.25) if style == "spindles" else 1
    under = height - crest + 0.01
    parts = both_sides(rod((x, -0.03, 0), (x * flare, under, 0), 0.021, sides=6))
    rise = crest * rng.uniform(0.05, 0.6)
    parts.append(arch((width * flare, crest, 0.04), (0, height - crest, 0), rise))
    if style == "slats":
        count = rng.randint(1, 4)
        size = (2 * x / (count + 1) * rng.uniform(0.4, 0.6), under, 0.015)
        parts += [box(size, (at, 0, 0)) for at in centres(2 * x * count / (count + 1), count)]
    elif style == "spindles":
        feet = centres(1.7 * x, rng.randint(4, 6))
        parts += [rod((at, 0, 0), (at * flare, under, 0), 0.01) for at in feet]
    elif style == "ladder":
        count, size = rng.randint(2, 4), (2 * x, rng.uniform(0.03, 0.055), 0.018)
        parts += [box(size, (0, under * row / count, 0)) for row in range(1, count)]
    elif style == "cross":
        parts += both_sides(rod((-x, 0.03, 0), (x, under, 0), 0.018, sides=4))
    return parts


def _arms(rng: Random, width: float, depth: float, low: float, high: float) -> list[Part]:
    x, z = width / 2 + 0.015, depth * rng.uniform(0.1, 0.35)
    return both_sides(
        rounded_box((rng.uniform(0.045, 0.07), 0.03, depth), (x, high, -0.04), 0.012),
        rod((x - 0.04, low, z), (x, high, z), 0.017),
    )
