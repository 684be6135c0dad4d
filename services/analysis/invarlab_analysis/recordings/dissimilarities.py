"""Tells an RDM from the square matrices that are mistaken for one."""

import numpy as np

from invarlab_analysis.recordings.blocks import Findings
from invarlab_analysis.recordings.files.variables import Array
from invarlab_analysis.stats.arrays import Floats
from invarlab_core.errors import InputError

# Of the largest value: room for rounding in single precision.
_TOLERANCE = 1e-4
# The root in a Euclidean distance makes more of that rounding on the diagonal.
_DIAGONAL_TOLERANCE = 2e-3


def checked_rdm(
    values: Array, ids: list[str], title: str, is_similarity: bool, found: Findings
) -> Floats | None:
    """Exactly symmetric, with a zero diagonal and NaN for missing cells. None if all are."""
    matrix = values.astype(np.float64)
    matrix[~np.isfinite(matrix)] = np.nan
    above = ~np.tri(len(matrix), dtype=bool)
    if is_similarity:
        if (np.abs(matrix) > 1 + _TOLERANCE).any():
            raise InputError(f"{title} has values beyond ±1, so `similarity` cannot apply.")
        matrix = 1 - matrix
    for triangle in (above, above.T):
        if np.isnan(matrix[triangle]).all():
            matrix[triangle] = matrix.T[triangle]
    rows, columns = np.nonzero(np.isnan(matrix) & above)
    examples = [f"{ids[i]} × {ids[j]}" for i, j in zip(rows[:5], columns[:5], strict=True)]
    found.mask(title, "cells", "NaN or infinite", len(rows), examples)
    if np.isnan(matrix[above]).all():
        return None

    largest = np.nanmax(np.abs(matrix))
    differ = np.abs(matrix - matrix.T) > _TOLERANCE * largest
    if (differ := differ | (np.isnan(matrix) != np.isnan(matrix.T))).any():
        i, j = np.unravel_index(differ.argmax(), differ.shape)
        raise InputError(
            f"the matrix of {title} is not symmetric: {ids[i]!r} × {ids[j]!r} is {values[i, j]:g} "
            f"one way and {values[j, i]:g} the other. Make an RDM symmetric, or set an unused "
            "triangle to NaN. For responses, set `axes: [condition, channel]`."
        )
    if (is_off := np.abs(matrix.diagonal()) > _DIAGONAL_TOLERANCE * largest).any():
        at = int(is_off.argmax())
        raise InputError(
            f"the matrix of {title} has {values[at, at]:g} on its diagonal, at {ids[at]!r}. An RDM "
            "has 0 there. Correlations have 1, and need `similarity: true`."
        )
    np.fill_diagonal(matrix, 0)
    return (matrix + matrix.T) / 2
