"""Summaries and tests in which each network is one observation."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from invarlab_analysis.stats.arrays import Floats


@dataclass(frozen=True)
class Estimate:
    n: int
    mean: float
    sd: float
    ci_low: float
    ci_high: float


def estimate(values: Floats) -> Estimate:
    """The mean of the defined values, with its 95% t interval."""
    values = values[np.isfinite(values)]
    n = len(values)
    mean = float(values.mean()) if n else np.nan
    sd = float(values.std(ddof=1)) if n > 1 else np.nan
    margin = float(stats.t.ppf(0.975, n - 1) * sd / np.sqrt(n)) if n > 1 else np.nan
    return Estimate(n, mean, sd, mean - margin, mean + margin)


def sign_test(values: Floats, control: float) -> float:
    """Two-sided, exact p that values lie on one side of a single control value.

    Extents come in a few coarse steps and are often all equal, which rules out a t test.
    """
    above, below = int((values > control).sum()), int((values < control).sum())
    if not np.isfinite(values - control).any():
        return np.nan
    return float(stats.binomtest(above, above + below).pvalue) if above + below else 1.0
