"""Whether a unit responds alike at every level, or prefers one (Cheon, Baek & Paik 2022)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from invarlab_analysis.stats.arrays import Floats, Indices, Responses, ratio, untied_argmax
from invarlab_analysis.stats.groups import Moments, moments

UNIT_TYPES = ("invariant", "specific", "silent", "unclassified")


@dataclass(frozen=True)
class UnitTypes:
    """One entry per unit."""

    type: NDArray[np.str_]
    """Of UNIT_TYPES. Unclassified units differ between levels, but have no single peak."""
    p: Floats
    preferred: Indices
    """A specific unit's level; otherwise -1."""
    invariance_index: Floats
    """1 / s.d. of the levels' means."""
    relative_invariance_index: Floats
    """Their mean / s.d., which a mere shrinking of responses leaves alone."""
    means: Floats
    """(units, levels), above the floor."""


def one_way_anova(groups: Moments, n: int) -> Floats:
    """p per unit, from the moments (levels, units) of groups of n. Where all values tie, p is 1."""
    levels = len(groups.mean)
    between, within = n * groups.mean.var(axis=0, ddof=1), groups.variance.mean(axis=0)
    p = fdtrc(levels - 1, levels * (n - 1), ratio(between, within))
    return np.where(within > 0, p, np.ptp(groups.mean, axis=0) == 0)


def unit_types(
    responses: Responses,
    rows: Indices,
    alpha: float,
    peak: Literal["maximum", "above_mean_plus_sd"],
    baseline: Floats | float = 0,
    floor: Floats | float = 0,
    resolution: float = 0,
) -> UnitTypes:
    """Classify the units of responses (images, units); rows (levels, n) holds each level's rows.

    A unit is silent if its response never varies and is no greater than its `baseline`. Sizes of
    responses count from `floor`, or from a unit's lowest response where that is lower. Means
    that agree within `resolution` have no spread.
    """
    by_level = moments(responses, rows)
    means = by_level.mean
    silent = (np.ptp(means, axis=0) == 0) & ~by_level.variance.any(axis=0) & (means[0] <= baseline)
    p = np.where(silent, np.nan, one_way_anova(by_level, rows.shape[1]))
    spread = np.where(np.ptp(means, axis=0) > resolution, means.std(axis=0, ddof=1), 0)
    preferred = untied_argmax(means)
    if peak == "above_mean_plus_sd":
        preferred[(means > means.mean(axis=0) + spread).sum(axis=0) != 1] = -1
    specific = (p < alpha) & (preferred >= 0)
    heights = means - np.minimum(floor, responses[rows.ravel()].min(axis=0))
    return UnitTypes(
        type=np.select([p >= alpha, specific, silent], UNIT_TYPES[:3], UNIT_TYPES[3]),
        p=p,
        preferred=np.where(specific, preferred, -1),
        invariance_index=ratio(1.0, spread),
        relative_invariance_index=ratio(heights.mean(axis=0), spread),
        means=heights.T,
    )
