"""Table, floor and jointed desk lamps."""

from random import Random

from invarlab_renderer.collections.furniture.fittings import (
    star_base,
)
from invarlab_renderer.collections.furniture.parts import (
    Part,
    Profile,
    centres,
    lathe,
    leaned_back,
    rod,
    turned,
)

# (radius, height) pairs, as shares of the body's greatest radius and of its height.
_BODIES = (
    ((0.6, 0), (0.55, 0.06), (0.9, 0.25), (1, 0.45), (0.8, 0.68), (0.3, 0.86), (0.3, 1)),
    ((0.5, 0), (0.9, 0.12), (1, 0.26), (0.75, 0.42), (0.3, 0.62), (0.18, 1)),
    ((0.6, 0), (1, 0.15), (0.9, 0.34), (0.35, 0.5), (0.7, 0.64), (0.6, 0.8), (0.2, 1)),
    ((1, 0), (1, 0.06), (0.25, 0.14), (0.45, 0.3), (0.18, 0.45), (0.35, 0.8), (0.15, 1)),
    ((0.7, 0), (0.7, 0.9), (0.2, 1)),
    ((1, 0), (0.15, 1)),
)
_DOME = ((1, 0), (0.96, 0.3), (0.8, 0.62), (0.5, 0.88), (0.1, 1))
_BELL = ((1, 0), (0.74, 0.25), (0.56, 0.6), (0.48, 1))


def lamp(rng: Random) -> list[Part]:
    style = rng.choices(("vase", "stem", "floor", "tripod", "jointed"), (7, 3, 3, 2, 3))[0]
    if style == "jointed":
        return _jointed(rng)
    radius = rng.uniform(0.15, 0.25)
    if style == "floor":
        height = rng.uniform(0.8, 1.2)
    else:
        height = rng.uniform(0.4, 0.9) if style == "tripod" else rng.uniform(0.26, 0.45)
    parts = [_shade(rng, radius, rng.uniform(0.18, 0.3), height)]
    if style == "tripod":
        reach = height * rng.uniform(0.25, 0.35)
        return parts + star_base(3, reach, height + 0.03, 0.01, 0.018)
    parts.append(rod((0, 0, 0), (0, height + 0.02, 0), rng.uniform(0.011, 0.02), sides=8))
    if style == "vase":
        body = _scaled(rng.choice(_BODIES), radius * rng.uniform(0.38, 0.6), height - 0.04)
        return [*parts, lathe(body, (0, 0, 0), rng.choice((6, 16, 16)))]
    parts.append(_foot(rng, radius * rng.uniform(0.55, 0.8)))
    beads = rng.randint(0, 3)
    bead = [(0.01, 0), (0.035, 0.02), (0.035, 0.04), (0.01, 0.06)]
    return parts + [lathe(bead, (0, height / 2 + y, 0), 8) for y in centres(0.7 * height, beads)]


def _shade(rng: Random, radius: float, height: float, above: float) -> Part:
    match rng.choice(("cone", "cone", "drum", "square", "bell", "dome")):
        case "cone":
            profile = [(radius, 0), (radius * rng.uniform(0.35, 0.7), height)]
        case "drum":
            profile = [(radius, 0), (radius * rng.uniform(0.88, 1), height)]
        case "square":
            tapered = [(1.25 * radius, 0), (radius * rng.uniform(0.6, 1.1), height)]
            return lathe(tapered, (0, above, 0), sides=4)
        case "bell":
            profile = _scaled(_BELL, radius, height)
        case _:
            profile = _scaled(_DOME, radius, 0.75 * height)
    return lathe(profile, (0, above, 0), sides=24)


def _foot(rng: Random, radius: float) -> Part:
    rise = rng.uniform(0.025, 0.08)
    profile = [(radius, 0), (radius, 0.018), (0.35 * radius, rise), (0.01, 1.5 * rise)]
    return lathe(profile, (0, 0, 0), rng.choice((4, 16, 16)))


def _jointed(rng: Random) -> list[Part]:
    """Its arm swings to one side, so that it shows from the front as well."""
    elbow = (0, rng.uniform(0.24, 0.34), -rng.uniform(0.04, 0.14))
    head = (0, elbow[1] + rng.uniform(0.12, 0.24), rng.uniform(0.1, 0.22))
    radius, height = rng.uniform(0.08, 0.12), rng.uniform(0.11, 0.17)
    profile = _scaled(rng.choice((_DOME, _BELL, ((1, 0), (0.3, 0.8), (0.3, 1.2)))), radius, height)
    shade = lathe(profile, (0, head[1] - 0.85 * height, head[2]))
    arm = [
        rod((0, 0.02, 0), elbow, 0.012),
        rod(elbow, head, 0.012),
        rod((-0.02, elbow[1], elbow[2]), (0.02, elbow[1], elbow[2]), 0.022, sides=8),
        *leaned_back([shade], rng.uniform(10, 45), head),
    ]
    swing = rng.choice((-1, 1)) * rng.uniform(35, 60)
    return [_foot(rng, rng.uniform(0.09, 0.13)), *turned(arm, 1, swing, (0, 0, 0))]


def _scaled(profile: Profile, radius: float, height: float) -> list[tuple[float, float]]:
    return [(r * radius, y * height) for r, y in profile]
