"""Representational dissimilarity matrices, each held as the vector of its upper triangle."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from invarlab_analysis.stats.arrays import Floats
from invarlab_analysis.stats.products import Products, condensed

MIN_PAIRS = 3
_ROUNDING = 1e-12


def _unresolved_cosines(products: Products) -> str | None:
    """Cosines are the correlations of patterns whose own means are taken to be 0."""
    matrix = products.matrix.copy()
    matrix[:-1, -1] = matrix[-1, :-1] = 0
    return replace(products, matrix=matrix).unresolved_correlations()


# Euclidean distances are squared and per channel, so that they are on the scale of crossnobis.
_DISTANCES: dict[str, tuple[Callable[[Products], Floats], Callable[[Products], str | None]]] = {
    "correlation": (Products.correlation_distances, Products.unresolved_correlations),
    "cosine": (Products.cosine_distances, _unresolved_cosines),
    "euclidean": (lambda each: each.squared_distances() / each.n_units, Products.unresolved),
}


def rdm_of(products: Products, distance: str) -> tuple[Floats, str | None]:
    """The patterns' RDM; or one with every cell missing, and the reason."""
    distances, unresolved = _DISTANCES[distance]
    if reason := unresolved(products):
        return np.full(len(products) * (len(products) - 1) // 2, np.nan), reason
    return condensed(distances(products)), None


def uninformative(rdm: Floats) -> str | None:
    """Why nothing can be compared with this RDM, if that is so."""
    known = rdm[~np.isnan(rdm)]
    if len(known) < MIN_PAIRS:
        return f"its RDM has fewer than {MIN_PAIRS} cells"
    return None if varies(known) else "its RDM is constant"


def varies(rdm: Floats) -> bool:
    """Of one without missing cells."""
    lowest, highest = rdm.min(), rdm.max()
    return bool(highest - lowest > _ROUNDING * max(-lowest, highest))
