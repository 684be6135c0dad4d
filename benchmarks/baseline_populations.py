"""RSA with rsatoolbox, and pattern invariance with NumPy and SciPy, as a lab would write them."""

# rsatoolbox has few annotations.
# mypy: disable-error-code="attr-defined, no-untyped-call"

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from rsatoolbox.inference import boot_noise_ceiling, bootstrap_sample_pattern
from rsatoolbox.rdm import RDMs, compare
from scipy import stats

from benchmarks.baseline_statistics import Array

LABELS = ["subject", "identity", "level", "run"]


@dataclass(frozen=True)
class Scores:
    by_layer: Array
    errors: Array
    ceiling: tuple[float, float]


def rsa(layers: Path, subjects: Path, draws: int, pool: Executor, cores: int) -> Scores:
    """All layers at one call, which is far faster than `eval_bootstrap_pattern`'s loop."""
    models, data = RDMs(np.load(layers)), RDMs(np.load(subjects))
    shares = np.array_split(np.arange(draws), cores)
    drawn = np.vstack(list(pool.map(partial(_drawn, models, data), shares)))
    scores = compare(models, data, "spearman").mean(axis=1)
    return Scores(scores, drawn.std(axis=0)[:-1], boot_noise_ceiling(data, "spearman"))


def _drawn(models: RDMs, data: RDMs, seeds: Array) -> Array:
    """(draws, layers + 1) mean scores, and last the lower ceiling."""
    rows = []
    for seed in seeds:
        np.random.seed(seed)  # noqa: NPY002 (rsatoolbox draws from the global state)
        sample, picks = bootstrap_sample_pattern(data)
        scores = compare(models.subsample_pattern("index", picks), sample, "spearman")
        rows.append([*scores.mean(axis=1), boot_noise_ceiling(sample, "spearman")[0]])
    return np.array(rows)


def read_table(path: Path) -> Array:
    """(subjects, identities, levels, runs, voxels)."""
    table = pd.read_csv(path, index_col=LABELS).sort_index()
    return table.to_numpy().reshape(*table.index.levshape, -1)


@dataclass(frozen=True)
class Invariance:
    value: float
    error: float
    accuracy: float
    """Of decoding across levels."""


def pattern_invariance(betas: Array, draws: int, figure: Path, cores: int) -> Invariance:
    """Of (subjects, identities, levels, runs, voxels), with level 0 as the reference."""
    with ThreadPoolExecutor(cores) as pool:
        r, accuracy = map(np.array, zip(*pool.map(_of_subject, betas), strict=True))
    n_subjects, n_identities = r.shape[:2]
    rng, values = np.random.default_rng(0), []
    for picks in np.asarray(rng.integers(n_identities, size=(draws, n_identities))):
        mean = r[rng.integers(n_subjects, size=n_subjects)].mean(axis=0)
        values.append(_invariance(*_within_and_across(mean, picks)))
    within, across = _within_and_across(r.mean(axis=0), np.arange(n_identities))
    _draw(within, across, accuracy.mean(axis=0), figure)
    other_level = ~np.eye(accuracy.shape[1], dtype=bool)
    return Invariance(
        _invariance(within, across), float(np.nanstd(values)), accuracy[:, other_level].mean()
    )


def _of_subject(betas: Array) -> tuple[Array, Array]:
    """(identity at level 0, identity, level) r between runs, and (levels, levels) accuracies."""
    *design, n_voxels = betas.shape
    n_identities, n_levels, n_runs = design
    r = np.corrcoef(betas.reshape(-1, n_voxels), dtype=betas.dtype).reshape(*design, *design)
    other_run = 1 - np.eye(n_runs)
    between = np.einsum("sautb,ab->sut", r[:, 0], other_run) / other_run.sum()
    # The nearest class mean, leaving out one run at a time.
    train = other_run / (n_runs - 1)
    products = np.einsum("slautb,ab->slutb", r, train)
    lengths = np.einsum("slaslc,ab,cb->slb", r, train, train)[:, :, None, None]
    right = (lengths - 2 * products).argmin(axis=0) == np.arange(n_identities)[:, None, None]
    return between, right.mean(axis=(1, 3)).reshape(n_levels, n_levels)


def _within_and_across(r: Array, picks: Array) -> tuple[Array, Array]:
    """Each (identities, levels). No identity is paired with its own copy."""
    others = picks[:, None] != picks
    with np.errstate(invalid="ignore"):
        across = np.einsum("sut,su->st", r[picks][:, picks], others / others.sum(axis=1)[:, None])
    return r[picks, picks], across


def _invariance(within: Array, across: Array) -> float:
    return float((within - across)[:, 1:].mean() / (within[:, :1] - across[:, 1:]).mean())


def _draw(within: Array, across: Array, accuracy: Array, path: Path) -> None:
    figure = Figure((7.2, 3), dpi=300, layout="constrained")
    curves, matrix = figure.subplots(1, 2)
    for label, values in {"Within": within, "Across": across}.items():
        margin = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
        curves.errorbar(range(values.shape[1]), values.mean(axis=0), margin, label=label)
    curves.legend()
    figure.colorbar(matrix.imshow(accuracy))
    figure.savefig(path)
