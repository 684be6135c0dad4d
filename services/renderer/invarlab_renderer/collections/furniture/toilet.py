"""Toilets: round or long bowls on a foot or a skirt, under a tank or a flush pipe."""

from random import Random

from invarlab_renderer.collections.furniture.parts import (
    Part,
    lathe,
    leaned_back,
    moved,
    rod,
    rounded_box,
)

# (radius, height) pairs, as shares of the rim's, from the floor to the rim.
_BOWLS = (
    ((0.66, 0), (0.62, 0.08), (0.48, 0.22), (0.52, 0.42), (0.8, 0.62), (0.97, 0.84), (1, 1)),
    ((0.58, 0), (0.54, 0.3), (0.62, 0.5), (0.86, 0.66), (1, 0.86), (1, 1)),
    ((0.68, 0), (0.72, 0.3), (0.84, 0.6), (0.97, 0.86), (1, 1)),
    ((0.74, 0), (0.7, 0.07), (0.42, 0.16), (0.4, 0.4), (0.74, 0.55), (0.95, 0.76), (1, 1)),
)


def toilet(rng: Random) -> list[Part]:
    radius, stretch, rim = rng.uniform(0.17, 0.205), rng.uniform(1.1, 1.42), rng.uniform(0.35, 0.43)
    sides = rng.choice((8, 20, 20, 20, 20))
    rear = -radius * stretch
    outside = [(r * radius, y * rim) for r, y in rng.choice(_BOWLS)]
    bowl = lathe(
        [*outside, (0.78 * radius, rim), (0.3 * radius, 0.7 * rim)], (0, 0, 0), sides, stretch
    )
    # The foot stands behind the middle of the rim.
    bowl[..., 2] -= rng.uniform(0.03, 0.09) * (1 - bowl[..., 1] / rim)
    ring = [(0.68, 0), (0.98, 0), (1.05, 0.016), (0.98, 0.032), (0.72, 0.032), (0.68, 0)]
    seat = [(r * radius, y) for r, y in [*ring, (0.1, -0.1)]]
    trap = (radius * rng.uniform(0.9, 1.3), rim - 0.02, 0.34)
    parts = [
        bowl,
        lathe(seat, (0, rim + 0.004, 0), sides, stretch),
        rounded_box(trap, (0, 0, rear + rng.uniform(0.02, 0.08)), 0.04, 2),
        rounded_box((1.5 * radius, 0.09, 0.3), (0, rim - 0.09, rear - 0.04), 0.03),
    ]
    dome = [(radius, 0), (1.02 * radius, 0.012), (0.85 * radius, 0.032), (0.3 * radius, 0.044)]
    match rng.choices(("closed", "raised", "none"), (4, 5, 1))[0]:
        case "closed":
            parts.append(lathe(dome, (0, rim + 0.038, 0), sides, stretch))
        case "raised":
            middle = (0, rim + 0.015 + radius * stretch, rear + 0.02)
            parts += leaned_back([lathe(dome, middle, sides, stretch)], -88, middle)
    flush = _flush_pipe(rng) if rng.random() < 0.1 else _tank(rng)
    return parts + moved(flush, (0, rim, rear))


def _tank(rng: Random) -> list[Part]:
    """Standing on y = 0, with its front at z = 0."""
    width, height, depth = rng.uniform(0.42, 0.6), rng.uniform(0.32, 0.46), rng.uniform(0.16, 0.22)
    gap = rng.uniform(0.15, 0.4) if rng.random() < 0.1 else 0
    top, z = gap + height, -depth / 2
    if rng.random() < 0.25:
        half = width / 2
        body = [(0.7 * half, 0), (0.92 * half, 0.25 * height), (half, height)]
        cover = [(1.06 * half, height), (1.06 * half, height + 0.02), (0.8 * half, height + 0.04)]
        parts = [lathe(body + cover, (0, gap, z), 16, depth / width)]
    else:
        tank = rounded_box((width, height + 0.03, depth), (0, gap, z), rng.uniform(0.02, 0.06), 2)
        tank[..., 0] *= 1 - rng.uniform(0, 0.25) * (top - tank[..., 1]) / height
        parts = [tank, rounded_box((width + 0.03, 0.04, depth + 0.03), (0, top, z), 0.014)]
    if gap:
        parts.append(rod((0, 0, z), (0, gap + 0.02, z), 0.028, sides=8))
    if rng.random() < 0.5:
        return [*parts, lathe([(0.03, 0), (0.026, 0.02)], (0, top + 0.038, z), sides=8)]
    x, y = -0.3 * width, top - 0.06
    return [*parts, rod((x, y, 0), (x - 0.09, y - 0.012, 0.02), 0.014)]


def _flush_pipe(rng: Random) -> list[Part]:
    height, z = rng.uniform(0.3, 0.5), -0.1
    valve = [
        (0.022, 0),
        (0.022, height),
        (0.042, height),
        (0.042, height + 0.1),
        (0.015, height + 0.13),
    ]
    lever = rod((-0.13, height + 0.03, z), (0.1, height + 0.05, z), 0.011, taper=2)
    return [lathe(valve, (0, 0, z), sides=10), lever]
