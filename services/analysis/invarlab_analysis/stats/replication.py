"""Whether units keep their class on identities that played no part in choosing them."""

from dataclasses import dataclass

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, Responses, ratio
from invarlab_analysis.stats.groups import moments
from invarlab_analysis.stats.rank_sum import rank_sum


@dataclass(frozen=True)
class Replication:
    """One entry per unit."""

    keeps_class: Mask
    """Its mean for the class is above that for every rival. This needs no significance."""
    p: Floats
    """The largest p of the right-tailed rank-sum tests against the rivals."""
    passes: Mask
    """It keeps its class, and p < alpha."""
    index: Floats
    """(mean - mean_s) / sqrt((sd^2 + sd_s^2) / 2), with s the best rival on these images."""


def replication(responses: Responses, own: Indices, rivals: Indices, alpha: float) -> Replication:
    """Test responses (images, units) of units that were chosen for one class.

    `own` (n,) holds the rows of that class, and `rivals` (R, m) those of each other class, and of
    its scrambled twins if there are any. The class was named beforehand, so the largest p is that
    of an intersection-union test, and needs no correction.

    Fewer images mean less power. The same call on as many of the images that chose the units
    shows what that alone costs; the further fall on new identities is regression to the mean.
    """
    ours, theirs = moments(responses, own), moments(responses, rivals)
    best = theirs.mean.argmax(axis=0), np.arange(responses.shape[1])
    lead = ours.mean - theirs.mean[best]
    target = np.ascontiguousarray(responses[own].T)
    p = np.max(
        [rank_sum(target, np.ascontiguousarray(responses[rows].T), "greater") for rows in rivals],
        axis=0,
    )
    return Replication(
        keeps_class=lead > 0,
        p=p,
        passes=(lead > 0) & (p < alpha),
        index=ratio(lead, np.sqrt((ours.variance + theirs.variance[best]) / 2)),
    )
