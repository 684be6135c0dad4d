"""Sofas of two to four seats, some with a chaise longue."""

from random import Random

from invarlab_renderer.collections.furniture.fittings import (
    legs,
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
    rounded_box,
    turned,
)


def sofa(rng: Random) -> list[Part]:
    seats = rng.choice((2, 2, 3, 3, 3, 4))
    width = seats * rng.uniform(0.52, 0.68) + (0.15 if seats == 2 else 0)
    depth, lift = rng.uniform(0.78, 0.98), rng.uniform(0.04, 0.18)
    deck, pad = lift + rng.uniform(0.14, 0.22), rng.uniform(0.13, 0.19)
    top, soft = deck + pad, rng.uniform(0.04, 0.08)
    arm, arms = _arms(rng, width, depth, lift, top + rng.uniform(0.12, 0.28))
    parts = [
        rounded_box((width + 0.04, deck - lift, depth - 0.04), (0, lift, 0), 0.025),
        *arms,
        *_back(rng, seats, (width, rng.uniform(0.34, 0.52), depth), lift, top),
        *legs(rng, (width + 1.4 * arm, lift + 0.01, depth - 0.1), rng.uniform(0.028, 0.045)),
    ]
    cushions = 1 if rng.random() < 0.15 else seats
    size = (width / cushions, pad, depth - 0.16)
    parts += [rounded_box(size, (x, deck, 0.09), soft, 2) for x in centres(width, cushions)]
    if cushions > 2 and rng.random() < 0.25:
        reach, x = rng.uniform(0.45, 0.65), rng.choice((-1, 1)) * (width - size[0]) / 2
        z = (depth + reach) / 2 - 0.03
        parts += [
            rounded_box((size[0], deck - lift, reach), (x, lift, z), 0.025),
            rounded_box((size[0], pad, reach), (x, deck, z), soft, 2),
            box((size[0] - 0.1, lift, 0.05), (x, 0, z + reach / 2 - 0.08)),
        ]
    if rng.random() < 0.3:
        at = (width / 2 - 0.22, top - 0.02, 0.46 - depth / 2)
        pillow = leaned_back([rounded_box((0.36, 0.34, 0.13), at, 0.06)], 25, at)
        parts += both_sides(*turned(pillow, 1, -rng.uniform(20, 40), at))
    return parts


def _arms(
    rng: Random, width: float, depth: float, low: float, high: float
) -> tuple[float, list[Part]]:
    """The thickness of an arm, and both arms."""
    style = rng.choices(("block", "soft", "rolled", "flared", "open", "none"), (4, 4, 4, 3, 2, 1))[
        0
    ]
    if style == "none":
        return 0, []
    thickness = 0.07 if style == "open" else rng.uniform(0.11, 0.26)
    x = (width + thickness) / 2
    size, at = (thickness, high - low, depth), (x, low, 0)
    if style == "open":
        arm = [box((0.06, high - low, 0.06), (x, low, end * (depth / 2 - 0.06))) for end in (-1, 1)]
        arm.append(rounded_box((0.1, 0.045, depth), (x, high, 0), 0.015))
    elif style == "soft":
        arm = [rounded_box(size, at, 0.1, 3)]
    elif style == "flared":
        arm = turned([rounded_box(size, (x - 0.03, low, 0), 0.04, 2)], 2, -rng.uniform(8, 18), at)
    else:
        arm = [rounded_box(size, at, 0.025)]
    if style == "rolled":
        radius, axle = 0.45 * thickness + 0.04, (x + 0.035, high - 0.04, -depth / 2)
        roll = lathe([(radius, 0), (radius, depth), (0.5 * radius, depth + 0.04)], axle, sides=12)
        arm += leaned_back([roll], -90, axle)
    return thickness, both_sides(*arm)


def _back(rng: Random, seats: int, size: Point, low: float, top: float) -> list[Part]:
    width, height, depth = size
    z = 0.08 - depth / 2
    style = rng.choices(("cushions", "channels", "camel", "plain"), (6, 2, 2, 1))[0]
    if style == "camel":
        return [arch((width + 0.2, top + height + 0.08 - low, 0.2), (0, low, z), 0.55 * height)]
    frame = rounded_box((width + 0.1, top + 0.8 * height - low, 0.16), (0, low, z), 0.04)
    count = {"cushions": seats, "channels": rng.randint(7, 10), "plain": 1}[style]
    pad, steps = (width / count, height, 0.2), 1 if style == "channels" else 2
    radius, at = rng.uniform(0.05, 0.09), (0, top - 0.02, z + 0.17)
    leaning = leaned_back([rounded_box(pad, at, radius, steps)], rng.uniform(6, 16), at)
    return [frame, *(part for x in centres(width, count) for part in moved(leaning, (x, 0, 0)))]
