"""The unit study's statistics as a lab would write them, in vectorised SciPy.

They share no code with the analysis workers, so the tests use them as their reference.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Array = NDArray[Any]


def selective_units(intact: Array, scrambled: Array, alpha: float, threads: int = 1) -> list[Array]:
    """Per class, from responses (classes, images, units). Each pair of classes is tested once."""
    n_classes = len(intact)
    groups = [*intact, *scrambled]
    pairs = [*combinations(range(n_classes), 2), *((c, n_classes + c) for c in range(n_classes))]

    def differs(pair: tuple[int, int]) -> Array:
        return _rank_sum(groups[pair[0]], groups[pair[1]], "two-sided") < alpha

    means = [group.mean(axis=0, dtype=float) for group in groups]
    selective = np.ones((len(groups), intact.shape[2]), bool)
    with ThreadPoolExecutor(threads) as pool:
        for (a, b), significant in zip(pairs, pool.map(differs, pairs), strict=True):
            selective[a] &= significant & (means[a] > means[b])
            selective[b] &= significant & (means[b] > means[a])
    return [np.flatnonzero(units) for units in selective[:n_classes]]


def unit_types(responses: Array, alpha: float) -> tuple[Array, Array]:
    """Masks of the invariant and the specific units, from responses (levels, images, units)."""
    with warnings.catch_warnings(action="ignore"):  # Silent units give NaN, and so drop out.
        p = stats.f_oneway(*responses.astype(float)).pvalue
    means = np.sort(responses.mean(axis=1, dtype=float), axis=0)
    return p >= alpha, (p < alpha) & (means[-1] > means[-2])


def population_p(responses: Array, target: int, held_out: Array | None = None) -> Array:
    """Per level, from responses (classes, levels, images, units), which also fix the references."""
    tested = responses if held_out is None else held_out
    p = []
    for level in range(responses.shape[1]):
        means = responses[:, level].mean(axis=1, dtype=float)
        means[target] = -np.inf
        best, units = means.argmax(axis=0), np.arange(responses.shape[3])
        reference = responses[best, level, :, units].astype(float)
        mean, sd = reference.mean(axis=1), reference.std(axis=1, ddof=1)
        ours, theirs = (
            ((sample - mean)[:, sd > 0] / sd[sd > 0]).mean(axis=1)
            for sample in (tested[target, level], tested[best, level, :, units].T)
        )
        p.append(_rank_sum(ours, theirs, "greater"))
    return np.array(p)


def pixel_correlations(fronts: Array, images: Array) -> Array:
    """r of images (levels, identities, pixels) with fronts (identities, pixels)."""
    front = stats.zscore(fronts.astype(np.float32), axis=1)
    r = np.empty(images.shape[:2])
    for level, views in enumerate(images.astype(np.float32)):
        r[level] = np.einsum("ip,ip->i", front, views - 127.5) / views.std(axis=1) / views.shape[1]
    return r


def pixel_p(correlations: Array, target: int) -> Array:
    """Per level, from correlations (classes, levels, identities) with the target's front views."""
    others = np.delete(correlations, target, axis=0)
    best = others[others.mean(axis=2).argmax(axis=0), np.arange(others.shape[1])]
    return _rank_sum(correlations[target].T, best.T, "greater")


def extent(p: Array, step: float, alpha: float) -> float:
    centre = len(p) // 2
    leftward, rightward = (np.cumprod(side < alpha).sum() for side in (p[centre::-1], p[centre:]))
    return float(step * max(leftward + rightward - 1, 0))


def _rank_sum(first: Array, second: Array, alternative: Any) -> Array:
    return np.asarray(
        stats.mannwhitneyu(first, second, alternative=alternative, method="asymptotic").pvalue
    )
