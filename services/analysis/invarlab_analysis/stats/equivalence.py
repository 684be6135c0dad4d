"""Evidence that a unit is invariant, rather than a lack of evidence that it is not."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, Responses, ratio


@dataclass(frozen=True)
class Equivalence:
    """One entry per unit."""

    equivalent: Mask
    p: Floats
    preference: Floats
    """The mean response to the class, over all levels, less that to the other classes."""
    change: Floats
    """The range of the levels' means over the preference; undefined unless that is positive."""


def equivalence(
    responses: Responses, rows: Indices, others: Indices, margin: float, alpha: float
) -> Equivalence:
    """Test that no two levels' means differ by `margin` times the unit's preference, or more.

    Of responses (images, units), `rows` (levels, n) shows the same n identities of the unit's class
    at each level. `others` (m,) or (views, m) shows m identities of other classes. Neither may have
    helped to choose the unit, or its preference is overstated.

    Each ordered pair of levels has a one-sided Welch test of
    margin * (own - others) - (first - second) > 0, and p is the largest (Schuirmann's two one-sided
    tests, with an estimated margin). A unit's gain and offset cancel, and noise only raises p.
    """
    (n_levels, n), m = rows.shape, others.shape[-1]
    own = responses[rows].astype(np.float64)
    rest = responses[others.reshape(-1, m)].mean(axis=0, dtype=np.float64)
    overall, means = own.mean(axis=0), own.mean(axis=1)
    preference = overall.mean(axis=0) - rest.mean(axis=0)
    rest_error = margin**2 * rest.var(axis=0, ddof=1) / m

    p = np.zeros(responses.shape[1])
    for first in range(n_levels):
        seconds = np.arange(n_levels) != first
        own_error = (margin * overall - own[first] + own[seconds]).var(axis=1, ddof=1) / n
        room = margin * preference - (means[first] - means[seconds])
        error = own_error + rest_error
        freedom = ratio(error**2, own_error**2 / (n - 1) + rest_error**2 / (m - 1))
        of_pairs = np.where(error == 0, room <= 0, stdtr(freedom, -ratio(room, np.sqrt(error))))
        p = np.maximum(p, of_pairs.max(axis=0))
    change = ratio(np.ptp(means, axis=0), np.maximum(preference, 0))
    return Equivalence(p < alpha, p, preference, change)
