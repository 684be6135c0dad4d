"""Response patterns, reduced to the inner products from which their distances follow.

Pattern i is held as a shared reference plus its own deviation. Where patterns are nearly equal, the
deviations keep all their digits, and no formula here gets a small number from two large ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from invarlab_analysis.stats.arrays import Floats

# A deep network's relative error, as measured against float64. In float32 it builds up within each
# sum, to tens of roundoffs; the short formats sum in float32 and are rounded only once a layer.
NETWORK_ERROR = {"float32": 32 * 2.0**-24, "float16": 2.0**-11, "bfloat16": 2.0**-8}
# Differences count once they are this many times the error; distances are then good to a few %.
RESOLVING_RATIO = 32
_DOUBLE_ERROR = 1e-14
_SINGLE_ERROR = 2e-6


@dataclass(frozen=True, eq=False)
class Products:
    matrix: Floats
    """(n + 2, n + 2), among the n deviations, the reference, and a pattern of ones."""
    rounding_error: float = 0
    """The expected length of the rounding error in a pattern; 0 for recorded data."""
    product_error: float = _DOUBLE_ERROR
    """The relative error of a product with a deviation."""

    @classmethod
    def of(cls, patterns: ArrayLike) -> Self:
        """From (n, units) values."""
        values = np.asarray(patterns, np.float64)
        reference = values.mean(axis=0)
        vectors = np.vstack([values - reference, reference, np.ones_like(reference)])
        return cls(vectors @ vectors.T)

    @classmethod
    def of_network(cls, matrix: Floats, precision: str, magnitude: float) -> Self:
        """As the feature service gives them, with the patterns' root-mean-square length."""
        return cls(matrix, NETWORK_ERROR[precision] * magnitude, _SINGLE_ERROR)

    @staticmethod
    def working_bytes(n: int) -> int:
        """Roughly what the distances among so many patterns need."""
        return 64 * n * n

    def __len__(self) -> int:
        return len(self.matrix) - 2

    @property
    def n_units(self) -> int:
        return round(float(self.matrix[-1, -1]))

    def averaged(self, weights: Floats) -> Self:
        """The patterns `weights @ patterns`, for (m, n) weights whose rows sum to 1."""
        mix = np.zeros((len(weights) + 2, len(self) + 2))
        mix[:-2, :-2], mix[-2:, -2:] = weights, np.eye(2)
        return replace(self, matrix=mix @ self.matrix @ mix.T)

    def subset(self, rows: ArrayLike) -> Self:
        kept = np.r_[np.asarray(rows, np.intp), -2, -1]
        return replace(self, matrix=self.matrix[np.ix_(kept, kept)])

    def centred(self) -> Self:
        """With each unit's mean over the patterns taken away."""
        matrix = self.matrix.copy()
        matrix[:-2] -= matrix[:-2].mean(axis=0)
        matrix[:, :-2] -= matrix[:, :-2].mean(axis=1, keepdims=True)
        matrix[-2] = matrix[:, -2] = 0
        return replace(self, matrix=matrix)

    def gram(self) -> Floats:
        """(n, n) inner products of the patterns themselves."""
        cross = self.matrix[:-2, -2]
        return np.asarray(self.matrix[:-2, :-2] + cross[:, None] + cross + self.matrix[-2, -2])

    def squared_distances(self) -> Floats:
        """(n, n) squared Euclidean distances."""
        return _squared_distances(self.matrix[:-2, :-2])

    def cosine_distances(self) -> Floats:
        """(n, n) of 1 - cosine. A pattern of zeros has NaN in its row and column."""
        return self._angular(self.matrix[:-1, :-1])

    def correlation_distances(self) -> Floats:
        """(n, n) of 1 - Pearson's r. A constant pattern has NaN in its row and column."""
        return self._correlation_distances

    @cached_property
    def _correlation_distances(self) -> Floats:
        return self._angular(self._about_own_means())

    def unresolved(self) -> str | None:
        """Why the differences between these patterns mean nothing, if that is so."""
        if not np.isfinite(self.matrix).all():
            return "its responses are not finite"
        typical = self._typical_distance
        if not typical > 0:
            return "it gives most images the same response"
        if typical <= (RESOLVING_RATIO * self.rounding_error) ** 2:
            return "its differences between images lie within rounding error"
        return None

    def unresolved_correlations(self) -> str | None:
        """The same for correlations, which also ignore each pattern's offset and gain."""
        if reason := self.unresolved():
            return reason
        inner, distances = self._about_own_means(), self._correlation_distances
        if np.isnan(distances).all():
            return "each of its patterns is constant"
        lengths = np.sqrt(np.maximum(_squared_lengths(inner), 0))
        # What is left of the squared distance once the gain is taken out.
        residual = _typical(2 * distances * np.outer(lengths, lengths))
        lost = 8 * self.product_error * float(np.median(self.matrix.diagonal()[:-2]))
        if not residual > (RESOLVING_RATIO * self.rounding_error) ** 2 + lost:
            return "its differences between images lie within rounding error"
        return None

    @cached_property
    def _typical_distance(self) -> float:
        return _typical(self.squared_distances())

    def _about_own_means(self) -> Floats:
        sums = self.matrix[:-1, -1]
        return np.asarray(self.matrix[:-1, :-1] - np.outer(sums, sums) / self.n_units)

    def _angular(self, inner: Floats) -> Floats:
        """1 - cos = (|a - b|^2 - (|a| - |b|)^2) / (2 |a| |b|), from deviations and reference."""
        squared, own, shared = (
            _squared_lengths(inner),
            self.matrix.diagonal()[:-2],
            self.matrix[-2, -2],
        )
        error = self.product_error * (own + np.sqrt(np.abs(own * shared))) + _DOUBLE_ERROR * shared
        lengths = np.sqrt(np.where(squared > error, squared, np.nan))
        excess = inner.diagonal()[:-1] + 2 * inner[:-1, -1]
        gaps = excess[:, None] - excess
        gaps /= lengths[:, None] + lengths
        residual = _squared_distances(inner[:-1, :-1])
        residual -= np.square(gaps, out=gaps)
        residual /= np.outer(2 * lengths, lengths, out=gaps)
        return np.asarray(np.clip(residual, 0, 2, out=residual))


def condensed(matrix: Floats) -> Floats:
    """The upper triangle, row by row."""
    return np.asarray(matrix[~np.tri(len(matrix), dtype=bool)])


def _squared_lengths(inner: Floats) -> Floats:
    return np.asarray(inner.diagonal()[:-1] + 2 * inner[:-1, -1] + inner[-1, -1])


def _squared_distances(gram: Floats) -> Floats:
    own = gram.diagonal().copy()
    distances = own[:, None] + own
    distances -= 2 * gram
    return np.asarray(np.maximum(distances, 0, out=distances))


def _typical(pairs: Floats) -> float:
    values = condensed(pairs)
    values = values[~np.isnan(values)]
    if not len(values):
        return np.nan
    # The median. NumPy's own selects several places at once, which is not vectorised.
    values.partition(middle := len(values) // 2)
    return float(values[middle] + values[: (len(values) + 1) // 2].max()) / 2
