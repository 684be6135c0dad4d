"""Transformations. To add one, describe it here and draw it in the renderer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from invarlab_core.levels import level_text
from invarlab_core.specs.base import Distinct

Scale = Literal["linear", "logarithmic", "circular", "nominal"]


@dataclass(frozen=True)
class Factor:
    label: str
    """For an axis, with the unit."""
    scale: Scale
    neutral: float
    """The level that changes nothing."""
    lowest: float
    highest: float
    needs_meshes: bool = False
    needs_orientation: bool = False
    object_size: float = 0.9
    """The default diameter of the circle around an object, in frame widths."""
    largest_object: Callable[[float], float] = lambda level: 1
    """The largest such diameter that stays in the frame at a level."""


def _position(label: str) -> Factor:
    return Factor(
        label, "linear", 0, -0.5, 0.5, object_size=0.4, largest_object=lambda at: 1 - 2 * abs(at)
    )


FACTORS = {
    "rotation": Factor("Rotation (°)", "circular", 0, -360, 360),
    "azimuth": Factor(
        "Azimuth (°)", "circular", 0, -360, 360, needs_meshes=True, needs_orientation=True
    ),
    "elevation": Factor(
        "Elevation (°)", "linear", 0, -89, 89, needs_meshes=True, needs_orientation=True
    ),
    "x": _position("Horizontal position (frame widths)"),
    "y": _position("Vertical position (frame heights)"),
    "scale": Factor(
        "Scale", "logarithmic", 1, 0.02, 50, object_size=0.4, largest_object=lambda scale: 1 / scale
    ),
    "light": Factor("Light azimuth (°)", "circular", 0, -360, 360, needs_meshes=True),
    "contrast": Factor("Contrast", "logarithmic", 1, 0.01, 1),
    "blur": Factor("Blur s.d. (pixels)", "linear", 0, 0, 64),
}


def _one_known_factor(transform: dict[str, list[float]]) -> dict[str, list[float]]:
    if len(transform) != 1 or not transform.keys() <= FACTORS.keys():
        raise ValueError(f"give the levels of one of {', '.join(FACTORS)}")
    ((name, levels),) = transform.items()
    factor = FACTORS[name]
    if not all(factor.lowest <= level <= factor.highest for level in levels):
        raise ValueError(f"{name} runs from {factor.lowest:g} to {factor.highest:g}")
    if factor.scale == "circular" and len({level % 360 for level in levels}) < len(levels):
        raise ValueError(f"two levels of {name} are the same angle")
    if len(set(map(level_text, levels))) < len(levels):
        raise ValueError(f"two levels of {name} agree to 12 digits")
    return transform


Transform = Annotated[
    dict[str, Annotated[Distinct[float], Field(min_length=2, max_length=360)]],
    AfterValidator(_one_known_factor),
]
