"""Values along a network's layers: their smooth course, and where one overtakes another."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import BSpline

from invarlab_analysis.stats.arrays import Floats, Indices, Mask

# A cubic spline has four basis functions, and cross-validation needs one more point than that.
MIN_SMOOTHED = 5
_DEGREE = 3
_PENALTIES = 100


@dataclass(frozen=True, eq=False)
class Smoother:
    """A Gaussian GAM of one variable: cubic B-splines with knots at its quantiles, and a penalty on
    the integral of the squared second derivative, chosen by generalised cross-validation.

    In Demmler and Reinsch's basis a penalty only shrinks each coefficient, so that any number of
    curves are fitted, each with its own smoothness, by a few matrix products.
    """

    basis: Floats
    """(points, k), orthonormal."""
    shrinkage: Floats
    """(penalties, k), from nearly no penalty to nearly a straight line."""

    @classmethod
    def at(cls, x: Floats, basis_functions: int) -> Self:
        k = min(basis_functions, len(x) - 1)
        x = (x - x[0]) / (x[-1] - x[0])
        breaks = np.quantile(x, np.linspace(0, 1, k - _DEGREE + 1))
        splines = BSpline(np.pad(breaks, _DEGREE, mode="edge"), np.eye(k), _DEGREE)
        # Second derivatives are linear between knots, so two Gauss points integrate them exactly.
        halves = np.diff(breaks)[:, None] / 2
        points = breaks[:-1, None] + halves * (1 + np.array([-1, 1]) / 3**0.5)
        curvature = (splines(points, nu=2) * np.sqrt(halves)[..., None]).reshape(-1, k)
        q, r = np.linalg.qr(splines(x))
        _, singular, rotation = np.linalg.svd(np.linalg.solve(r.T, curvature.T).T)
        roughness = np.r_[singular[: k - 2] ** 2, 0, 0]
        penalties = np.geomspace(1e-3 / roughness[0], 1e3 / roughness[k - 3], _PENALTIES)
        return cls(q @ rotation.T, 1 / (1 + np.outer(penalties, roughness)))

    def fit(self, curves: Floats) -> Floats:
        """Of (points, curves)."""
        coefficients = self.basis.T @ curves
        beyond = np.square(curves - self.basis @ coefficients).sum(axis=0)
        residuals = beyond + np.square(1 - self.shrinkage) @ np.square(coefficients)
        freedom = len(curves) - self.shrinkage.sum(axis=1, keepdims=True)
        best = (residuals / freedom**2).argmin(axis=0)
        return np.asarray(self.basis @ (self.shrinkage[best].T * coefficients))


def smoothed(samples: Floats, basis_functions: int) -> Floats:
    """Of (layers, samples). Layers without an estimate stay undefined, and so does a sample that
    lacks one of the others, or everything if too few layers are left."""
    kept = np.flatnonzero(np.isfinite(samples[:, 0]))
    fitted = np.full_like(samples, np.nan)
    if len(kept) >= MIN_SMOOTHED:
        fitted[kept] = Smoother.at(kept.astype(float), basis_functions).fit(samples[kept])
    return fitted


def band(samples: Floats) -> tuple[Floats, Floats]:
    """The middle 95% of each layer's defined draws, which follow the estimate in each row."""
    draws = samples[:, 1:][:, np.isfinite(samples[:, 1:]).any(axis=0)]
    if not draws.size:
        return np.full(len(samples), np.nan), np.full(len(samples), np.nan)
    low, high = np.quantile(draws, [0.025, 0.975], axis=1)
    return low, high


@dataclass(frozen=True)
class Transition:
    """The first layer from which something stays true. None stands for never."""

    layer: int | None
    always: bool
    low: int | None = None
    high: int | None = None
    share_never: float = np.nan
    share_always: float = np.nan

    @classmethod
    def of(cls, above: Mask, layers: Indices) -> Self:
        """From (layers, samples), whose first sample is the estimate and whose others are draws."""
        n = len(layers)
        first = n - np.logical_and.accumulate(above[::-1], axis=0).sum(axis=0)
        names: list[int | None] = [*layers.tolist(), None]
        estimate, draws = first[0], first[1:]
        if not len(draws):
            return cls(names[estimate], bool(estimate == 0))
        low, high = np.quantile(draws, [0.025, 0.975], method="inverted_cdf")
        never, always = float(np.mean(draws == n)), float(np.mean(draws == 0))
        return cls(names[estimate], bool(estimate == 0), names[low], names[high], never, always)

    @property
    def outcome(self) -> str:
        return "never" if self.layer is None else "always" if self.always else "from_layer"
