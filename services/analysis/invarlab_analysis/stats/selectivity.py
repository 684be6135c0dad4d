"""Which units prefer one class to all others (Cheon, Baek & Paik 2022)."""

from dataclasses import dataclass

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Responses, ratio
from invarlab_analysis.stats.groups import moments, samples
from invarlab_analysis.stats.rank_sum import rank_sum


@dataclass(frozen=True)
class SelectiveUnits:
    """One entry per selective unit. Of C classes, index C is the unit's own class scrambled."""

    unit: Indices
    preferred: Indices
    best_other: Indices
    p: Floats
    """The largest p of its C tests."""
    mean: Floats
    index: Floats
    """(mean - mean_s) / sqrt((sd^2 + sd_s^2) / 2), with s the best other class."""
    pooled_index: Floats
    """The same, with s all other images."""
    z: Floats
    """(units, C + 1): each class's mean, z-scored by the best other class."""


def selective_units(
    responses: Responses,
    intact: Indices,
    scrambled: Indices | None,
    alpha: float,
    first_unit: int = 0,
) -> SelectiveUnits:
    """Test responses (images, units); intact and scrambled (C, n) hold each class's rows.

    A unit is selective when one class has the largest mean, and differs at p < alpha, two-sided,
    from each other class and from its own scrambled twin, if there are twins.
    Columns are numbered from `first_unit`.
    """
    n_classes, n = intact.shape
    n_rivals = n_classes - (scrambled is None)
    rows = intact if scrambled is None else np.concatenate([intact, scrambled])
    by_group = moments(responses, rows)
    unit = np.arange(responses.shape[1])
    preferred = by_group.mean[:n_classes].argmax(axis=0)

    # (units, C + 1): the groups that a unit is compared on.
    groups = np.column_stack([np.tile(np.arange(n_classes), (len(unit), 1)), n_classes + preferred])
    groups = groups[:, : n_rivals + 1]
    mean = by_group.mean[groups, unit[:, None]]
    # The preferred class first, then its rivals by falling mean.
    ranking = np.argsort(-mean, axis=1, kind="stable")
    unit = unit[mean[unit, ranking[:, 0]] > mean[unit, ranking[:, 1]]]
    unit = unit[ranking[unit, 0] < n_classes]

    # Nearly every unit fails against its closest rival, and then needs no further test.
    target, p = samples(responses, rows, preferred[unit], unit), np.zeros(len(unit))
    for place in range(1, n_rivals + 1):
        rival = samples(responses, rows, groups[unit, ranking[unit, place]], unit)
        p = np.maximum(p, rank_sum(target, rival, "two-sided"))
        unit, target, p = unit[p < alpha], target[p < alpha], p[p < alpha]

    variance = by_group.variance[groups[unit], unit[:, None]]
    ranked_mean = np.take_along_axis(mean[unit], ranking[unit], axis=1)
    ranked_variance = np.take_along_axis(variance, ranking[unit], axis=1)
    pooled_mean = ranked_mean[:, 1:].mean(axis=1)
    pooled_variance = (
        (n - 1) * ranked_variance[:, 1:] + n * (ranked_mean[:, 1:] - pooled_mean[:, None]) ** 2
    ).sum(axis=1) / (n_rivals * n - 1)

    def index(other_mean: Floats, other_variance: Floats) -> Floats:
        spread = np.sqrt((ranked_variance[:, 0] + other_variance) / 2)
        return ratio(ranked_mean[:, 0] - other_mean, spread)

    return SelectiveUnits(
        unit=first_unit + unit,
        preferred=preferred[unit],
        best_other=ranking[unit, 1],
        p=p,
        mean=ranked_mean[:, 0],
        index=index(ranked_mean[:, 1], ranked_variance[:, 1]),
        pooled_index=index(pooled_mean, pooled_variance),
        z=ratio(mean[unit] - ranked_mean[:, 1:2], np.sqrt(ranked_variance[:, 1:2])),
    )
