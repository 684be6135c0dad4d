"""Summaries and tests in which each network is one observation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from invarlab_analysis.stats.arrays import Floats
from invarlab_analysis.stats.rank_sum import rank_sum


@dataclass(frozen=True)
class Estimate:
    n: int
    mean: float
    sd: float
    ci_low: float
    ci_high: float


def estimate(values: Floats) -> Estimate:
    """The mean of the defined values, with its 95% t interval."""
    values = _defined(values)
    n = len(values)
    mean = float(values.mean()) if n else np.nan
    sd = float(values.std(ddof=1)) if n > 1 else np.nan
    margin = float(stats.t.ppf(0.975, n - 1) * sd / np.sqrt(n)) if n > 1 else np.nan
    return Estimate(n, mean, sd, mean - margin, mean + margin)


@dataclass(frozen=True)
class Test:
    """All tests are two-sided, and leave out undefined values."""

    method: str
    n: int
    """Of the smallest sample."""
    effect: float = np.nan
    """A difference of means, a correlation, or for an ANOVA the range of the means."""
    p: float = np.nan
    direction: float = np.nan
    """The sign of the test's own statistic. An outlier can give `effect` the other sign."""


def sign_test(values: Floats, control: float) -> Test:
    """Against one fixed value. Extents are often all equal, which rules out a t test."""
    differences = _defined(values - control)
    if not len(differences):
        return Test("sign test", 0)
    above, untied = int((differences > 0).sum()), int((differences != 0).sum())
    p = float(stats.binomtest(above, untied).pvalue) if untied else 1.0
    return Test(
        "sign test",
        len(differences),
        float(differences.mean()),
        p,
        float(np.sign(2 * above - untied)),
    )


def rank_sum_test(first: Floats, second: Floats) -> Test:
    first, second = _defined(first), _defined(second)
    if not (n := min(len(first), len(second))):
        return Test("rank-sum", 0)
    (p,) = rank_sum(first[None], second[None], "two-sided")
    direction = np.sign(np.sign(first[:, None] - second).sum())
    return Test("rank-sum", n, float(first.mean() - second.mean()), float(p), float(direction))


def anova_test(groups: Sequence[Floats]) -> Test:
    groups = [_defined(group) for group in groups]
    if (n := min(map(len, groups))) < 2 or not any(map(np.ptp, groups)):
        return Test("one-way ANOVA", n)
    spread = float(np.ptp([group.mean() for group in groups]))
    return Test(
        "one-way ANOVA", n, spread, float(stats.f_oneway(*groups).pvalue), float(spread > 0)
    )


def correlation_test(first: Floats, second: Floats) -> Test:
    if len(first) < 3 or not (np.ptp(first) and np.ptp(second)):
        return Test("Pearson", len(first))
    r, p = map(float, stats.pearsonr(first, second))
    return Test("Pearson", len(first), r, p, float(np.sign(r)))


def trend_test(values: Floats) -> Test:
    """Of (networks, layers): each network's Spearman correlation with depth, against 0."""
    rising = [
        stats.spearmanr(np.arange(len(row)), row).statistic if np.ptp(row) else 0.0
        for row in map(_defined, values)
        if len(row) > 1
    ]
    return replace(sign_test(np.array(rising, float), 0), method="sign test of Spearman's rho")


def _defined(values: Floats) -> Floats:
    return values[np.isfinite(values)]
