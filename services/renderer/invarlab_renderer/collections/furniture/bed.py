"""Beds, seen from the foot: single to king size, on legs or a plinth, some with four posts."""

from random import Random

from invarlab_renderer.collections.furniture.fittings import (
    legs,
    raised_panel,
)
from invarlab_renderer.collections.furniture.parts import (
    Part,
    arch,
    both_sides,
    box,
    centres,
    four_corners,
    lathe,
    leaned_back,
    moved,
    rounded_box,
)


def bed(rng: Random) -> list[Part]:
    width, length = rng.uniform(0.95, 1.9), rng.uniform(1.9, 2.15)
    clearance, rail = rng.uniform(0.1, 0.24), rng.uniform(0.1, 0.18)
    thickness = rng.uniform(0.16, 0.26)
    top = clearance + rail + thickness
    parts = [
        rounded_box((width + 0.08, rail, length + 0.06), (0, clearance, 0), 0.02),
        rounded_box((width, thickness + 0.04, length), (0, top - thickness - 0.04, 0), 0.08, 2),
        *_bedding(rng, width, length, top),
    ]
    style = rng.choice(("slats", "rails", "panels", "arch", "padded"))
    head = top + rng.uniform(0.42, 0.8)
    parts += moved(_board(rng, style, width, clearance, head), (0, 0, -length / 2 - 0.04))
    has_posts = style in ("slats", "rails", "panels")
    if style != "padded" and rng.random() < 0.45:
        foot = top + rng.uniform(-0.1, 0.04)
        parts += moved(_board(rng, style, width, clearance, foot), (0, 0, length / 2 + 0.05))
    if has_posts and rng.random() < 0.14:
        parts += _canopy(width, length, rng.uniform(1.8, 2.1))
    elif rng.random() < 0.2:
        parts.append(box((width - 0.15, clearance, length - 0.2), (0, 0, 0)))
    else:
        parts += legs(rng, (width + 0.04, clearance, length), rng.uniform(0.035, 0.05))
    return parts


def _bedding(rng: Random, width: float, length: float, top: float) -> list[Part]:
    count = 1 if width < 1.25 else 2
    size = (min(0.72, 0.88 * width / count), rng.uniform(0.34, 0.46), rng.uniform(0.13, 0.19))
    z = 0.38 - length / 2
    pillow = leaned_back([rounded_box(size, (0, top, z), 0.1, 2)], rng.uniform(28, 55), (0, top, z))
    parts = [part for x in centres(0.96 * width, count) for part in moved(pillow, (x, 0, 0))]
    if rng.random() < 0.6:
        cover, drop = length * rng.uniform(0.45, 0.68), rng.uniform(0.16, 0.3)
        at = (0, top + 0.04 - drop, (length - cover) / 2 + 0.02)
        parts.append(rounded_box((width + 0.12, drop, cover), at, 0.09, 2))
    return parts


def _board(rng: Random, style: str, width: float, low: float, high: float) -> list[Part]:
    """A headboard or footboard in the plane z = 0."""
    height = high - low
    if style == "arch":
        return [arch((width + 0.14, high, 0.08), (0, 0, 0), high * rng.uniform(0.12, 0.35))]
    if style == "padded":
        count, full = rng.randint(1, 6), width + rng.uniform(0.1, 0.3)
        size = (full / count, high, 0.14)
        return [rounded_box(size, (x, 0, 0), 0.05) for x in centres(full, count)]

    post = [
        (0.042, 0),
        (0.042, high),
        (0.02, high + 0.02),
        (0.055, high + 0.07),
        (0.01, high + 0.13),
    ]
    parts = both_sides(lathe(post[: rng.choice((2, 5))], (width / 2 + 0.04, 0, 0), sides=6))
    parts.append(box((width + 0.06, 0.08, 0.05), (0, high - 0.1, 0)))
    if style == "slats":
        count, slat = round(width * rng.uniform(4, 7)), rng.uniform(0.03, 0.08)
        parts += [box((slat, height - 0.05, 0.025), (x, low, 0)) for x in centres(width, count)]
    elif style == "rails":
        count = max(2, round(height / rng.uniform(0.15, 0.22)))
        size = (width + 0.06, rng.uniform(0.04, 0.09), 0.03)
        parts += [box(size, (0, low + (height - 0.1) * row / count, 0)) for row in range(count)]
    else:
        count = rng.randint(1, 4)
        parts.append(box((width + 0.06, height - 0.05, 0.03), (0, low, 0)))
        parts += [
            raised_panel(width / count - 0.06, height - 0.18, (x, low + 0.04, 0.015), 0.03)
            for x in centres(width, count)
        ]
    return parts


def _canopy(width: float, length: float, height: float) -> list[Part]:
    x, z = width / 2 + 0.04, length / 2 + 0.045
    return [
        *four_corners(box((0.065, height, 0.065), (x, 0, z))),
        *both_sides(box((0.05, 0.06, 2 * z), (x, height - 0.06, 0))),
        *(box((2 * x, 0.06, 0.05), (0, height - 0.06, end)) for end in (-z, z)),
    ]
