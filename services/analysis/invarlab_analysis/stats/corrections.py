"""Corrections of p for the number of tests."""

import numpy as np
from scipy import stats

from invarlab_analysis.stats.arrays import Floats


def corrected(p: Floats, correction: str) -> Floats:
    """By Holm's or Benjamini and Hochberg's method, among the tests that were made."""
    made = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    if correction == "holm":
        adjusted[made] = np.maximum.accumulate(p[made] * np.arange(len(made), 0, -1))
    elif len(made):
        adjusted[made] = stats.false_discovery_control(p[made])
    return np.asarray(np.minimum(adjusted, 1))
