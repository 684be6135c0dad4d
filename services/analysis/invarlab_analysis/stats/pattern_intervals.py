"""95% intervals over identities and subjects, and the summary of a source that they make up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from invarlab_analysis.stats.arrays import Floats, Mask, mean_of_defined, ratio
from invarlab_analysis.stats.channels import spearman_brown
from invarlab_analysis.stats.pattern_draws import MIN_RESAMPLED, Drawn

# Closer than this share of their size, two distances may differ by rounding alone.
ROUNDING = 1e-4
_NO_SPREAD = 1e-12


@dataclass(frozen=True, eq=False)
class Interval:
    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def around(cls, value: Floats, error: Floats, n: Any) -> Self:
        """Student's, on n - 1 degrees of freedom."""
        margin = special.stdtrit(np.where(n > 1, n - 1, np.nan), 0.975) * error
        return cls(value, value - margin, value + margin)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.value[index], self.low[index], self.high[index])

    def similarity(self) -> Self:
        """r, from 1 - r."""
        return type(self)(1 - self.value, 1 - self.high, 1 - self.low)

    def where(self, kept: Mask) -> Self:
        return type(self)(*np.where(kept, [self.value, self.low, self.high], np.nan))

    def clipped(self, lowest: float, highest: float) -> Self:
        return type(self)(*np.clip([self.value, self.low, self.high], lowest, highest))

    def columns(self, name: str) -> dict[str, Floats]:
        parts = {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}
        return {key: np.ravel(values) for key, values in parts.items()}


def t_interval(values: Floats) -> Interval:
    """Of the mean along the last axis."""
    n, variance = _spread(values)
    return Interval.around(mean_of_defined(values), np.sqrt(ratio(variance, n - 1)), n)


def jackknife_interval(samples: Floats, n: Any) -> Interval:
    """From the estimate and its leave-one-out values along the last axis, of n identities.

    For a plain mean this is the t interval. Unlike that, it allows for a ratio, and for each
    identity being part of the others' across values.
    """
    count, variance = _spread(samples[..., 1:])
    error = np.sqrt(variance * (count - 1))
    return Interval.around(samples[..., 0], error, np.where(n < MIN_RESAMPLED, 0, n))


def bootstrap_interval(samples: Floats, n: int) -> tuple[Interval, Floats]:
    """From the estimate and its draws along the last axis, with the two-sided p against 0.

    n is the smaller number of subjects or identities. Percentiles are too narrow for so few, so
    the draws give only the standard error, corrected for the bootstrap's bias, of a t statistic.
    """
    value = samples[..., 0]
    error = np.sqrt(_spread(samples[..., 1:])[1] * ratio(n, np.array(n - 1.0)))
    varies = error > _NO_SPREAD
    p = 2 * special.stdtr(n - 1, -np.abs(value) / np.where(varies, error, np.nan))
    return Interval.around(value, error, n), p


def likeness_ceiling(profiles: Sequence[Floats]) -> tuple[float, float]:
    """The mean r between subjects' (values, S) profiles, and the r that the true profile would
    have with their mean: the root of its reliability. Likeness is to that mean too."""
    if len(profiles) < 2:
        return np.nan, np.nan
    stack = np.array(profiles)
    pairs = np.einsum("avs,bvs->abs", stack, stack)[np.triu_indices(len(stack), 1)]
    between = mean_of_defined(pairs.ravel())
    reliability = 1 - spearman_brown(1 - between, len(stack))
    return float(between), float(np.sqrt(np.clip(reliability, 0, 1)))


@dataclass(frozen=True, eq=False)
class Summary:
    """All (..., T). In gap, invariance and accuracy, the reference's place pools the others."""

    n: Floats
    within: Interval
    across: Interval
    self_similarity: Floats
    criterion: Floats
    """1 where the within interval lies wholly above the across interval, else 0, or NaN."""
    gap: Interval
    invariance: Interval
    accuracy: Interval
    lost_in_noise: Mask
    """Self is not reliably above across, so that invariance would divide by noise."""

    @classmethod
    def of(cls, jackknifed: Drawn, named: Floats) -> Self:
        within, across, own = (
            each[..., 0] for each in (jackknifed.within, jackknifed.across, jackknifed.own)
        )
        defined = np.isfinite(within + across)
        n = defined.sum(axis=-1)
        n_pooled = _with_pooled(defined[..., 1:, :].any(axis=-2), defined).sum(axis=-1)
        near, far = t_interval(within), t_interval(across)
        clearance = far.low - near.high - ROUNDING * far.value
        span = jackknife_interval(jackknifed.span(), n_pooled)
        noisy = np.expand_dims((own > 0).any(axis=(-2, -1)), -1)
        gap = jackknife_interval(jackknifed.gap(), n_pooled)
        lost = (span.value <= ROUNDING * np.abs(gap.value)) | (noisy & (span.low <= 0))
        pooled = mean_of_defined(named[..., 1:, :].swapaxes(-1, -2))
        return cls(
            n,
            near.similarity(),
            far.similarity(),
            1 - mean_of_defined(own),
            np.where(np.isnan(clearance), np.nan, clearance > 0),
            gap,
            jackknife_interval(jackknifed.invariance(), n_pooled).where(~lost),
            t_interval(_with_pooled(pooled, named)).clipped(0, 1),
            lost,
        )


def _with_pooled(pooled: Any, by_level: Any) -> Any:
    return np.concatenate([pooled[..., None, :], by_level[..., 1:, :]], axis=-2)


def _spread(values: Floats) -> tuple[Floats, Floats]:
    """The number of defined values along the last axis, and their mean squared deviation."""
    deviations = values - mean_of_defined(values)[..., None]
    return np.isfinite(values).sum(axis=-1).astype(float), mean_of_defined(deviations**2)
