"""Made-up responses with known invariance, for tests and demonstrations."""

from itertools import product

import numpy as np
import pandas as pd

from invarlab_analysis.recordings.recording import (
    PATTERN_LABELS,
    SIMULATED,
    Part,
    Recording,
    Responses,
    condition_id,
)
from invarlab_analysis.stats.arrays import Floats
from invarlab_core.hashing import item_seed
from invarlab_core.specs.recording import Simulation


def simulate(simulation: Simulation, name: str = "simulation") -> Recording:
    """A pattern is sqrt(b) common + sqrt(1 - b) own + noise + run noise, where b is the baseline
    and all are Gaussian over channels. The own parts of one identity at two levels correlate by
    k, from `level_correlations`. So with v = 1 + noise² + run_noise², patterns from different
    runs have self = 1 / v, across = b / v and within = (b + (1 - b) k) / v, and the invariance
    (within - across) / (self - across) is k."""
    conditions = product(
        _names(simulation.identities, "object"),
        simulation.levels,
        map(str, range(1, simulation.runs + 1)) if simulation.runs > 1 else [None],
        map(str, range(1, simulation.repeats + 1)),
    )
    rows = [(condition_id(s, t), s, t, None, run, repeat) for s, t, run, repeat in conditions]
    labels = pd.DataFrame(rows, columns=PATTERN_LABELS, dtype=object)
    channels = [str(number) for number in range(1, simulation.channels + 1)]
    parts: list[Part] = [
        Responses(region + SIMULATED, subject, labels, _draw(simulation, region, subject), channels)
        for region in simulation.regions
        for subject in _names(simulation.subjects, "subject")
    ]
    return Recording(name, True, parts)


def simulated_shape(simulation: Simulation) -> tuple[int, int]:
    """Patterns in all regions and subjects together, and channels."""
    subjects, identities = _names(simulation.subjects, ""), _names(simulation.identities, "")
    conditions = len(identities) * len(simulation.levels)
    parts = len(simulation.regions) * len(subjects)
    return parts * conditions * simulation.runs * simulation.repeats, simulation.channels


def level_correlations(simulation: Simulation, region: str) -> Floats:
    """(levels, levels): invariance × exp(-distance / falloff), and 1 on the diagonal."""
    settings, count = simulation.regions[region], len(simulation.levels)
    correlations = np.full((count, count), settings.invariance)
    if settings.falloff:
        levels = np.array(simulation.levels, dtype=float)
        distances = np.abs(levels[:, None] - levels)
        if period := simulation.period:
            distances = np.minimum(distances % period, -distances % period)
        correlations *= np.exp(-distances / settings.falloff)
    np.fill_diagonal(correlations, 1)
    return correlations


def _names(given: int | list[str], noun: str) -> list[str]:
    return [f"{noun}_{n}" for n in range(1, given + 1)] if isinstance(given, int) else given


def _draw(simulation: Simulation, region: str, subject: str) -> Floats:
    def stream(*name: str) -> np.random.Generator:
        return np.random.default_rng(item_seed(simulation.seed, region, subject, *name))

    # The symmetric root exists at invariance 1, where Cholesky's does not, and it is unique.
    variances, vectors = np.linalg.eigh(level_correlations(simulation, region))
    root = vectors * np.sqrt(np.where(variances > 1e-12, variances, 0)) @ vectors.T
    identities, channels = _names(simulation.identities, "object"), simulation.channels
    shared = np.sqrt(simulation.baseline) * stream("common").normal(size=channels)
    shared = shared + simulation.run_noise * stream("runs").normal(
        size=(simulation.runs, 1, channels)
    )
    values = np.empty((len(identities), len(root), simulation.runs, simulation.repeats, channels))
    for identity, patterns in zip(identities, values, strict=True):
        random = stream("identity", identity)
        own = np.sqrt(1 - simulation.baseline) * root @ random.normal(size=(len(root), channels))
        patterns[:] = random.normal(scale=simulation.noise, size=patterns.shape)
        patterns += shared + own[:, None, None]
    return values.reshape(-1, channels)
