"""Flat screens on several kinds of stand, and the odd tube monitor."""

import math
from random import Random

from invarlab_renderer.collections.furniture.fittings import (
    raised_panel,
)
from invarlab_renderer.collections.furniture.parts import (
    Part,
    both_sides,
    box,
    centres,
    lathe,
    leaned_back,
    relief,
    rod,
    rounded_box,
)


def monitor(rng: Random) -> list[Part]:
    tube = rng.random() < 0.14
    height = rng.uniform(0.3, 0.38)
    width = height * (rng.uniform(1.1, 1.25) if tube else rng.choice((1.25, 1.33, 1.6, 1.78, 2.2)))
    lift = rng.uniform(0.05, 0.07) if tube else rng.uniform(0.06, 0.17)
    bezel = rng.uniform(0.025, 0.04) if tube else rng.uniform(0.01, 0.028)
    chin = rng.choice((0, rng.uniform(0.025, 0.05)))
    half = rng.uniform(0.03, 0.06) if tube else rng.uniform(0.01, 0.02)

    frame = [
        (0, -half),
        (0, half - 0.006),
        (0.006, half),
        (bezel, half),
        (bezel + 0.01, half - 0.01),
    ]
    bulge = rng.uniform(0.2, 0.3) if tube else rng.uniform(0.015, 0.05)
    housing = [(0.015, -half), (height * rng.uniform(0.15, 0.28), -half - bulge)]
    screen = [relief(width, height, (0, lift + chin, 0), shape) for shape in (frame, housing)]
    if chin:
        screen.append(rounded_box((width, chin + 0.004, 2 * half), (0, lift, 0), 0.005))
        screen += [
            raised_panel(0.016, 0.014, (0.3 * width + x, lift + chin / 2 - 0.007, half), 0.005)
            for x in centres(0.1, rng.randint(1, 4))
        ]
    if rng.random() < 0.12:
        screen.append(rounded_box((0.07, 0.028, 0.035), (0, lift + chin + height, 0), 0.012, 2))
    lean = rng.uniform(0, 3 if tube else 9)
    parts = leaned_back(screen, lean, (0, lift, 0))
    if tube:
        swivel = [(0.4 * width, 0), (0.38 * width, 0.018), (0.07, 0.035), (0.085, lift + 0.08)]
        return [*parts, lathe(swivel, (0, 0, -0.09), sides=20)]
    behind = half + 0.015 + 0.4 * height * math.sin(math.radians(lean))
    return parts + _stand(rng, width, lift, lift + 0.4 * height, -behind)


def _stand(rng: Random, width: float, lift: float, mount: float, z: float) -> list[Part]:
    reach = rng.uniform(0.09, 0.15)
    style = rng.choices(("disc", "plate", "fork", "blade", "feet"), (4, 4, 2, 2, 1))[0]
    if style == "feet":
        x = width * rng.uniform(0.28, 0.38)
        struts = (rod((x, lift + 0.01, 0), (x + 0.04, 0, end), 0.011) for end in (-reach, reach))
        return both_sides(*struts)
    if style == "blade":
        blade = box((1.2 * reach, mount + 0.01, 0.012), (0, 0, z - 0.06))
        foot = rounded_box((1.7 * reach, 0.012, 0.19), (0, 0, z + 0.025), 0.005)
        return [
            foot,
            *leaned_back([blade], -math.degrees(math.atan2(0.065, mount)), (0, 0, z - 0.06)),
        ]

    if rng.random() < 0.5:
        neck = rod((0, 0.01, z - 0.02), (0, mount, z - 0.01), rng.uniform(0.018, 0.032), sides=12)
    else:
        neck = rounded_box((rng.uniform(0.05, 0.11), mount, 0.035), (0, 0.005, z - 0.01), 0.012)
    if style == "fork":
        return [neck, *both_sides(rod((0, 0.022, z - 0.02), (1.4 * reach, 0, 0.09), 0.016, 0.6))]
    if style == "disc":
        disc = [(reach, 0), (reach, 0.01), (0.8 * reach, 0.02), (0.02, rng.uniform(0.022, 0.045))]
        return [neck, lathe(disc, (0, 0, z), sides=20, stretch=rng.uniform(0.7, 1))]
    size = (2.1 * reach, rng.uniform(0.014, 0.028), rng.uniform(0.15, 0.21))
    return [neck, rounded_box(size, (0, 0, z), 0.008)]
