"""How well three images, mixed, resemble a fourth."""

from dataclasses import dataclass

import numpy as np

from invarlab_analysis.stats.arrays import Floats, ratio


@dataclass(frozen=True)
class Mixes:
    weights: Floats
    """(mixes, 3), each row summing to 1."""
    r: Floats


def correlations(patterns: Floats, pattern: Floats) -> Floats:
    """Pearson's r of each of patterns (..., pixels) with one; undefined for a flat one."""
    many, one = patterns - patterns.mean(axis=-1, keepdims=True), pattern - pattern.mean()
    return ratio(many @ one, np.linalg.norm(many, axis=-1) * np.linalg.norm(one))


def mixes(parts: Floats, whole: Floats, steps: int) -> Mixes:
    """Every mix of parts (3, pixels) in multiples of 1 / steps, and its r with whole (pixels)."""
    counts = [(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]
    weights, covariance = np.array(counts) / steps, np.cov(parts, whole)
    variance = np.einsum("mi,ij,mj->m", weights, covariance[:3, :3], weights)
    return Mixes(weights, ratio(weights @ covariance[:3, 3], np.sqrt(variance * covariance[3, 3])))
