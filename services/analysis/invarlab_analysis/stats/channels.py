"""Normalising recorded channels, and how reliable they are."""

from typing import Literal

import numpy as np

from invarlab_analysis.stats.arrays import Floats, ratio

Normalisation = Literal["none", "center", "zscore"]
# A spread this small beside the values themselves is what rounding leaves of a constant.
_FLAT = 1e-12


def normalised(values: Floats, how: Normalisation) -> Floats:
    """Of (patterns, channels), each channel over the patterns. A constant channel becomes 0."""
    if how == "none":
        return values
    if how == "center":
        return np.asarray(values - values.mean(axis=0, dtype=np.float64))
    scores = np.nan_to_num(unit_deviations(values, axis=0), copy=False)
    scores *= np.sqrt(len(values))
    return scores


def unit_deviations(values: Floats, axis: int) -> Floats:
    """Mean 0 and length 1 along an axis, so that a product is Pearson's r. NaN where constant."""
    mean = values.mean(axis=axis, keepdims=True, dtype=np.float64)
    deviations = values - mean
    length = np.sqrt(np.square(deviations).sum(axis=axis, keepdims=True))
    varies = length > _FLAT * np.abs(mean) * values.shape[axis] ** 0.5
    deviations /= np.where(varies, length, np.nan)
    return np.asarray(deviations)


def spearman_brown(distance: Floats, factor: Floats | float) -> Floats:
    """1 - r of averages over `factor` times as many repeats: r becomes k r / (1 + (k - 1) r).

    A negative r is treated as its mirror image. The formula itself has a pole there, and leaving
    such an r as it is would make pure noise look reliable on average.
    """
    r = 1 - distance
    return ratio(distance + (factor - 1) * (np.abs(r) - r), 1 + (factor - 1) * np.abs(r))


def split_half_reliability(first: Floats, second: Floats) -> Floats:
    """Each channel's corrected r between two (conditions, channels) halves; NaN if constant."""
    r = (unit_deviations(first, axis=0) * unit_deviations(second, axis=0)).sum(axis=0)
    return 1 - spearman_brown(1 - r, 2)
