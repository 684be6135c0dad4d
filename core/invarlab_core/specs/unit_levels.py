"""The levels at which each analysis of a unit study shows its objects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from invarlab_core.errors import InputError
from invarlab_core.levels import level_text
from invarlab_core.specs.checks import require_known
from invarlab_core.specs.unit_axis import Axis, Level
from invarlab_core.specs.unit_settings import FactorColumn
from invarlab_core.specs.unit_study import MAX_LEVELS, UnitStudySpec

_RANGE_STEPS = 6


@dataclass(frozen=True)
class LevelChoice:
    """Lists of levels are in the axis's order, but for `featured`."""

    within: float
    """The jitter of the selectivity images."""
    typed: list[Level]
    decoded: list[Level]
    featured: list[Level]
    ranges: list[float]
    """Rising whole widths, for detection."""
    varied_range: float
    sides: int
    """Whether levels lie on one side of the reference or two."""


def transform_levels(spec: UnitStudySpec) -> tuple[Axis, LevelChoice]:
    factor = spec.transformation
    noun = factor.title[0].lower() + factor.title[1:]
    axis = Axis(factor.name, noun, factor.scale, factor.unit, float(factor.neutral), [])
    axis = replace(axis, levels=axis.in_order(map(float, spec.tuning_levels())))
    reach, typed = factor.default_limit, axis.in_order(map(float, factor.default_levels))
    if spec.listed_levels:
        ends = (abs(axis.offset(axis.levels[end])) for end in (0, -1))
        reach, typed = min(reach, *filter(None, ends)), axis.levels
    sides = sum(map(abs, factor.sides))
    ranges = [round(sides * reach * step / _RANGE_STEPS, 6) for step in range(_RANGE_STEPS + 1)]

    def check(levels: Sequence[Level], field: str) -> None:
        try:
            factor.require_levels([float(level) for level in levels])
        except ValueError as error:
            raise InputError(f"These are no levels of {factor.name}: {error}.", field) from None

    choice = _chosen(spec, axis, round(reach / 3, 6), typed, ranges, sides, check)
    bounds = {"selectivity.within": choice.within, "detection.ranges": choice.ranges[-1] / sides}
    for field, bound in bounds.items():
        try:
            factor.require_reach(bound)
        except ValueError as error:
            raise InputError(f"It is too wide: {error}.", field) from None
    return axis, choice


def column_levels(spec: UnitStudySpec, found: Sequence[Level]) -> tuple[Axis, LevelChoice]:
    """`found` holds the distinct values of the factor's column, in natural order."""
    assert spec.factor

    def check(levels: Sequence[Level], field: str) -> None:
        require_known(map(level_text, levels), list(map(level_text, axis.levels)), "level", field)

    axis = column_axis(spec.factor, found)
    if not axis.is_ordered:
        if spec.detection.ranges or spec.detection.varied_range or spec.selectivity.within:
            raise InputError(
                f"The levels of {axis.factor} have no order, so `within` and ranges do not apply. "
                "Leave them out, or give `spacing: ordinal` and the `levels` in order.",
                "factor",
            )
        return axis, _chosen(spec, axis, 0, axis.levels, [0, len(axis.levels)], 1, check)
    sides = 1 + (axis.reference not in (axis.levels[0], axis.levels[-1]))
    widths = sorted({sides * abs(axis.offset(level)) for level in axis.levels})
    ranges = sorted({*widths[:: math.ceil((len(widths) - 1) / _RANGE_STEPS)], widths[-1]})
    return axis, _chosen(spec, axis, axis.reach / 3, axis.levels, ranges, sides, check)


def column_axis(factor: FactorColumn, found: Sequence[Level]) -> Axis:
    levels, name = list(factor.levels or found), factor.column
    require_known(map(level_text, levels), list(map(level_text, found)), "level", "factor.levels")
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise InputError(
            f"A factor has 2 to {MAX_LEVELS} levels, and `{name}` has {len(levels):,}.", "factor"
        )
    words = [level for level in levels if isinstance(level, str)]
    if not factor.spacing and 0 < len(words) < len(levels):
        raise InputError(
            f"`{name}` mixes numbers with words such as {words[0]!r}. List the `levels` to use, or "
            "give `spacing: nominal`.",
            "factor",
        )
    spacing = factor.spacing or ("nominal" if words else "linear")
    if spacing not in ("ordinal", "nominal"):
        if words or (spacing == "logarithmic" and min(map(float, levels)) <= 0):
            kind = "positive numbers" if spacing == "logarithmic" else "numbers"
            raise InputError(f"The levels of a {spacing} factor are {kind}.", "factor.spacing")
        if spacing == "circular" and len({float(each) % 360 for each in levels}) < len(levels):
            raise InputError(f"Two levels of `{name}` are the same angle.", "factor.levels")
        levels.sort()
    neutral = {"linear": 0.0, "circular": 0.0, "logarithmic": 1.0}.get(spacing)
    middle = levels[0 if spacing == "nominal" else (len(levels) - 1) // 2]
    usual = neutral if neutral is not None and neutral in levels else middle
    reference = usual if factor.reference is None else factor.reference
    known = list(map(level_text, levels))
    require_known([level_text(reference)], known, "level", "factor.reference")
    unit = factor.unit or "°" * (spacing == "circular")
    axis = Axis(name, name, spacing, unit, reference, levels)
    return replace(axis, levels=axis.in_order(levels))


def _chosen(
    spec: UnitStudySpec,
    axis: Axis,
    within: float,
    typed: list[Level],
    ranges: list[float],
    sides: int,
    check: Callable[[Sequence[Level], str], None],
) -> LevelChoice:
    """The spec's own settings, where it has them, in place of these defaults."""
    for name in ("unit_types", "decoding"):
        check(getattr(spec, name).levels or [], f"{name}.levels")
    typed = axis.in_order(spec.unit_types.levels or typed)
    centre = axis.reference if axis.reference in typed[1:-1] else typed[len(typed) // 2]
    featured = list(spec.preferred_features.levels or (typed[0], centre, typed[-1]))
    if "preferred_features" in spec.analyses and len(set(featured) & set(typed)) < 3:
        raise InputError("They must be three of unit_types.levels.", "preferred_features.levels")
    if "detection" in spec.analyses and axis.reference not in typed:
        needed = axis.text(axis.reference)
        raise InputError(f"detection needs {needed} among them.", "unit_types.levels")
    given = spec.detection
    ranges = sorted(map(float, given.ranges or {*ranges, given.varied_range or 0}))
    usual = ranges[-1] * 2 / 3
    varied = given.varied_range or min(ranges[1:] or [-1.0], key=lambda width: abs(width - usual))
    if not {0, varied} <= set(ranges):
        raise InputError("They must include 0, and a wider varied_range.", "detection.ranges")
    return LevelChoice(
        within=within if spec.selectivity.within is None else spec.selectivity.within,
        typed=typed,
        decoded=axis.in_order(spec.decoding.levels or typed),
        featured=featured,
        ranges=ranges,
        varied_range=varied,
        sides=sides,
    )
