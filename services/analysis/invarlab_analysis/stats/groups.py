"""Groups of images within an (images, units) array, read in place rather than copied."""

from dataclasses import dataclass

import numba
import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Responses

_TILE = 1024


@dataclass(frozen=True)
class Moments:
    mean: Floats
    variance: Floats  # With n - 1.


def moments(responses: Responses, rows: Indices) -> Moments:
    """Each unit's moments in each group: rows (..., n) gives arrays of shape (..., units)."""
    mean, variance = _moments(responses, np.ascontiguousarray(rows.reshape(-1, rows.shape[-1])))
    shape = (*rows.shape[:-1], responses.shape[1])
    return Moments(mean.reshape(shape), variance.reshape(shape))


def samples(responses: Responses, rows: Indices, groups: Indices, units: Indices) -> Responses:
    """(len(units), n): each unit's responses to its own group of rows (groups, n)."""
    return _samples(responses, *map(np.ascontiguousarray, (rows, groups, units)))


@numba.njit(nogil=True, cache=True)
def _moments(responses: Responses, rows: Indices) -> tuple[Floats, Floats]:
    n_groups, n = rows.shape
    n_units = responses.shape[1]
    means, variances = np.zeros((n_groups, n_units)), np.zeros((n_groups, n_units))
    for group in range(n_groups):
        mean, variance = means[group], variances[group]
        for row in rows[group]:
            for unit in range(n_units):
                mean[unit] += responses[row, unit]
        for unit in range(n_units):
            mean[unit] /= n
        for row in rows[group]:
            for unit in range(n_units):
                variance[unit] += (responses[row, unit] - mean[unit]) ** 2
        for unit in range(n_units):
            variance[unit] /= n - 1
    return means, variances


@numba.njit(nogil=True, cache=True)
def _samples(responses: Responses, rows: Indices, groups: Indices, units: Indices) -> Responses:
    picked = np.empty((len(units), rows.shape[1]), responses.dtype)
    # Neighbouring units share cache lines and pages, so they are read together, along the rows.
    for first in range(0, len(units), _TILE):
        tile = np.arange(first, min(first + _TILE, len(units)))
        for group in np.unique(groups[tile]):
            members = tile[groups[tile] == group]
            columns = units[members].astype(np.uint64)
            for image, row in enumerate(rows[group]):
                values = responses[row]
                for at in range(len(members)):
                    picked[np.uint64(members[at]), image] = values[columns[at]]
    return picked
