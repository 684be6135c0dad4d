"""Cross-validated Mahalanobis distances (Walther et al. 2016), whose expectation is 0 for
conditions that do not differ."""

import numpy as np
from scipy import linalg, sparse

from invarlab_analysis.stats.arrays import Floats, Indices, ratio
from invarlab_analysis.stats.products import condensed

_MIN_SHRINKAGE = 1e-3
_NO_NOISE = 1e-24


def condition_means(values: Floats, conditions: Indices, n: int) -> Floats:
    """(n, channels) from (patterns, channels); NaN for a condition without a pattern."""
    rows = np.arange(len(values))
    member = sparse.csr_array((np.ones(len(rows)), (conditions, rows)), shape=(n, len(rows)))
    return ratio(
        np.asarray(member @ values), np.bincount(conditions, minlength=n)[:, None].astype(float)
    )


def shows_noise(conditions: Indices, folds: Indices) -> bool:
    """Whether some condition is still repeated, whichever fold is left out."""
    return all(np.bincount(conditions[folds != fold]).max() > 1 for fold in np.unique(folds))


def crossnobis(
    values: Floats,
    conditions: Indices,
    folds: Indices,
    n: int,
    noise: str,
) -> Floats:
    """The RDM of n conditions, per channel, from (patterns, channels) in two folds or more.

    Each fold's differences are multiplied with those of the other folds. The noise covariance
    comes from those others alone: one that has seen the test fold makes distances too large.
    A pair of conditions that no fold can test is missing.
    """
    values = values - values.mean(axis=0)
    total, tests = np.zeros(n * (n - 1) // 2), np.zeros(n * (n - 1) // 2)
    for fold in np.unique(folds):
        held = folds == fold
        residuals, trained = values[~held], conditions[~held]
        train = condition_means(residuals, trained, n)
        test = condition_means(values[held], conditions[held], n)
        known = ~np.isnan(train[:, 0] + test[:, 0])
        weighted = train[known]
        if noise != "none":
            for residual, condition in zip(residuals, trained, strict=True):
                residual -= train[condition]
            dof = len(residuals) - len(np.unique(trained))
            weighted = _times_precision(weighted, residuals, dof, noise == "diagonal")
        kernel = np.full((n, n), np.nan)
        kernel[np.ix_(known, known)] = weighted @ test[known].T
        distances = condensed(kernel.diagonal()[:, None] + kernel.diagonal() - kernel - kernel.T)
        total += np.nan_to_num(distances)
        tests += ~np.isnan(distances)
    return ratio(total, tests * values.shape[1])


def _times_precision(patterns: Floats, residuals: Floats, dof: int, diagonal: bool) -> Floats:
    """No matrix here is larger than the residuals, which are overwritten."""
    variances = np.einsum("ij,ij->j", residuals, residuals) / dof
    noisy = variances > _NO_NOISE * np.square(patterns).sum(axis=0) / max(len(patterns), 1)
    if not noisy.any():
        return patterns
    # A channel that never varies between repeats would get an infinite weight, and gets none.
    scale = noisy / np.sqrt(np.where(noisy, variances, 1))
    patterns = patterns * scale
    if diagonal or noisy.sum() == 1:
        return np.asarray(patterns * scale)
    standard = np.multiply(residuals, scale, out=residuals)
    wide = standard.shape[1] > len(standard)
    inner = standard @ standard.T if wide else standard.T @ standard
    shrinkage = _shrinkage(standard, float(np.vdot(inner, inner)), dof)
    share = (1 - shrinkage) / dof
    inner *= share
    inner[np.diag_indices(len(inner))] += shrinkage
    factor = linalg.cho_factor(inner, overwrite_a=True)
    if not wide:
        return np.asarray(linalg.cho_solve(factor, patterns.T).T * scale)
    # Woodbury's identity.
    explained = share * linalg.cho_solve(factor, standard @ patterns.T).T @ standard
    return np.asarray((patterns - explained) / shrinkage * scale)


def _shrinkage(standard: Floats, squared_products: float, dof: int) -> float:
    """How far the channels' correlations are shrunk to 0 (Schäfer & Strimmer 2005): the sum of
    their sampling variances over the sum of their squares."""
    n, by_channel, moments = len(standard), np.zeros(standard.shape[1]), 0.0
    for squares in map(np.square, standard):
        by_channel += squares
        moments += (squares.sum() ** 2 - squares @ squares) / (n - 1)
    means = (squared_products - by_channel @ by_channel) / (n - 1) ** 2
    if means <= 0:
        return 1.0
    return float(np.clip(n / dof**2 * (moments - means) / means, _MIN_SHRINKAGE, 1))
