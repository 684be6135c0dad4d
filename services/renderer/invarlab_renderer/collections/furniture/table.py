"""Dining and coffee tables, round or square, on legs, pedestals or trestles."""

from random import Random

from invarlab_renderer.collections.furniture.fittings import (
    legs,
    sleds,
    star_base,
)
from invarlab_renderer.collections.furniture.parts import (
    Part,
    both_sides,
    box,
    four_corners,
    lathe,
    moved,
    rod,
    rounded_box,
)


def table(rng: Random) -> list[Part]:
    height = rng.uniform(0.38, 0.5) if rng.random() < 0.25 else rng.uniform(0.66, 0.78)
    thickness = rng.uniform(0.03, 0.07)
    if rng.random() < 0.33:
        return _round_table(rng, height, thickness)
    width, depth = rng.uniform(0.85, 1.9), rng.uniform(0.65, 0.95)
    overhang = rng.uniform(0.02, 0.22)
    frame = (width - overhang, height, depth - overhang / 2)
    parts = [rounded_box((width, thickness, depth), (0, height, 0), thickness / 3)]
    style = rng.choices(("legs", "sleds", "crossed", "trestle", "pedestals"), (8, 2, 2, 2, 1))[0]
    x, z = frame[0] / 2 - 0.08, frame[2] / 2
    if style == "legs":
        parts += legs(rng, frame, rng.uniform(0.028, 0.05))
        if rng.random() < 0.65:
            apron = rng.uniform(0.05, 0.1)
            parts.append(box((frame[0] - 0.03, apron, frame[2] - 0.03), (0, height - apron, 0)))
        if rng.random() < (0.6 if height < 0.6 else 0.1):
            parts.append(box((frame[0] - 0.04, 0.025, frame[2] - 0.04), (0, 0.33 * height, 0)))
    elif style == "sleds":
        parts += sleds(frame, rng.uniform(0.035, 0.08))
    elif style == "crossed":
        parts += four_corners(rod((x, 0, z), (x, height, -z), rng.uniform(0.035, 0.05), sides=4))
        parts.append(rod((-x, height / 2, 0), (x, height / 2, 0), 0.025))
    elif style == "trestle":
        parts += both_sides(
            rounded_box((0.07, height, rng.uniform(0.12, 0.4)), (x, 0, 0), 0.015),
            rounded_box((0.11, 0.06, frame[2]), (x, 0, 0), 0.02),
            box((0.09, 0.05, frame[2]), (x, height - 0.05, 0)),
        )
        parts.append(box((2 * x + 0.16, 0.07, 0.04), (0, height * rng.uniform(0.2, 0.5), 0)))
    else:
        parts += both_sides(*moved(_pedestal(rng, height, 0.2 * width), (0.26 * width, 0, 0)))
    return parts


def _round_table(rng: Random, height: float, thickness: float) -> list[Part]:
    radius, stretch = rng.uniform(0.42, 0.75), rng.choice((1, 1, 0.7))
    edge = [(radius - thickness, 0), (radius, 0.6 * thickness), (radius, thickness)]
    parts = [lathe(edge, (0, height, 0), 28, stretch)]
    if rng.random() < 0.6:
        return parts + _pedestal(rng, height, radius * rng.uniform(0.45, 0.65))
    if rng.random() < 0.5:
        apron = [(0.86 * radius, 0), (0.86 * radius, 0.07)]
        parts.append(lathe(apron, (0, height - 0.07, 0), 20, stretch))
    frame = (1.25 * radius, height, 1.25 * radius * stretch)
    return parts + legs(rng, frame, rng.uniform(0.028, 0.042))


def _pedestal(rng: Random, height: float, reach: float) -> list[Part]:
    stem = rng.uniform(0.035, 0.07)
    feet: list[Part] = []
    match rng.choice(("tulip", "post", "claw")):
        case "tulip":
            profile = [(reach, 0), (0.45 * reach, 0.07), (1.4 * stem, 0.2), (stem, 0.5)]
            profile += [(1.4 * stem, 0.85), (0.6 * reach, 1)]
        case "post":
            profile = [(reach, 0), (reach, 0.04), (stem, 0.06), (stem, 0.96), (0.6 * reach, 1)]
        case _:
            profile = [(stem, 0.2), (1.3 * stem, 0.35), (0.7 * stem, 0.42), (1.7 * stem, 0.58)]
            profile += [(0.8 * stem, 0.85), (2 * stem, 1)]
            feet = star_base(rng.choice((3, 4)), 1.15 * reach, 0.3 * height, 0.03, 0.035)
    return [lathe([(r, y * height) for r, y in profile], (0, 0, 0)), *feet]
