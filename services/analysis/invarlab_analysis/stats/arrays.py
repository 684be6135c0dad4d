"""The kinds of array that the statistics take and give."""

import numpy as np
from numpy.typing import NDArray

Responses = NDArray[np.float32]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def ratio(numerator: Floats | float, denominator: Floats) -> Floats:
    """The quotient, undefined rather than infinite where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def untied_argmax(values: Floats) -> Indices:
    """Along the first axis, where the maximum is, or -1 if it is in several places."""
    at_maximum = values == values.max(axis=0)
    return np.where(at_maximum.sum(axis=0) == 1, at_maximum.argmax(axis=0), -1)


def mean_of_defined(values: Floats) -> Floats:
    """The mean along the last axis, of the values that are not NaN."""
    return ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1).astype(float))
