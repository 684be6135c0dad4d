"""Distances, comparisons and ceilings against rsatoolbox and SciPy."""

import tracemalloc

import numpy as np
import pytest
from rsatoolbox.data import Dataset
from rsatoolbox.data.noise import prec_from_unbalanced
from rsatoolbox.inference import boot_noise_ceiling
from rsatoolbox.rdm import RDMs, calc_rdm, compare
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from invarlab_analysis.stats import rdm_comparisons
from invarlab_analysis.stats.cores import Cores
from invarlab_analysis.stats.crossnobis import crossnobis
from invarlab_analysis.stats.products import Products
from invarlab_analysis.stats.rdm_ceiling import noise_ceiling
from invarlab_analysis.stats.rdm_comparisons import compare_rdms
from invarlab_analysis.stats.rdms import rdm_of

# rsatoolbox fills an array of integers with NaN.
pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
ORACLE_NAMES = {
    "pearson": "corr",
    "spearman": "spearman",
    "kendall_tau_a": "tau-a",
    "whitened_cosine": "cosine_cov",
}
N = 12
WHOLE = np.ones((1, N), np.int64)


def random_rdms(rng, count, tied=False, missing=False):
    shared = rng.normal(size=(N, 6))
    rdms = np.array([pdist(shared + rng.normal(size=(N, 6))) for _ in range(count)])
    if missing:
        rdms[:, rng.choice(rdms.shape[1], 9, replace=False)] = np.nan
    return rdms.round() if tied else rdms


@pytest.mark.parametrize("distance", ["correlation", "cosine", "euclidean"])
def test_distances_match_rsatoolbox_and_scipy(distance):
    patterns = np.random.default_rng(0).normal(2, 1, (N, 30))
    rdm, fault = rdm_of(Products.of(patterns), distance)
    assert fault is None
    if distance == "cosine":
        assert rdm == pytest.approx(pdist(patterns, "cosine"))
    else:
        assert rdm == pytest.approx(calc_rdm(Dataset(patterns), distance).get_vectors()[0])


def test_patterns_that_differ_only_in_gain_have_no_cosine_rdm():
    patterns = np.outer(np.linspace(1, 2, N), np.random.default_rng(0).random(30))
    rdm, fault = rdm_of(Products.of(patterns), "cosine")
    assert np.isnan(rdm).all()
    assert "rounding error" in fault
    assert rdm_of(Products.of(patterns + 1), "cosine")[1] is None


def noisy_runs(rng, n, runs, channels, signal=1.0):
    conditions, folds = np.tile(np.arange(n), runs), np.repeat(np.arange(runs), n)
    shared = rng.normal(size=(n * runs, 3)) @ rng.normal(size=(3, channels))
    noise = (shared + rng.normal(size=shared.shape)) * rng.uniform(0.5, 2, channels)
    return signal * rng.normal(size=(n, channels))[conditions] + noise, conditions, folds


def oracle_crossnobis(values, conditions, folds, precision=None):
    data = Dataset(values, obs_descriptors={"condition": conditions, "fold": folds})
    rdms = calc_rdm(data, "crossnobis", "condition", noise=precision, cv_descriptor="fold")
    return rdms.get_vectors()[0]


def test_crossnobis_without_whitening_matches_rsatoolbox():
    runs = noisy_runs(np.random.default_rng(0), 6, 4, 20)
    assert crossnobis(*runs, 6, "none") == pytest.approx(oracle_crossnobis(*runs))


@pytest.mark.parametrize("channels", [8, 60])
@pytest.mark.parametrize(
    ("noise", "method"), [("shrinkage", "shrinkage_diag"), ("diagonal", "diag")]
)
def test_crossnobis_matches_rsatoolbox_given_the_training_runs_noise(channels, noise, method):
    values, conditions, folds = noisy_runs(np.random.default_rng(1), 6, 4, channels)
    expected = []
    for fold in range(4):
        held = folds == fold
        train = Dataset(values[~held], obs_descriptors={"condition": conditions[~held]})
        precision = prec_from_unbalanced(train, "condition", method=method)
        expected.append(oracle_crossnobis(values, conditions, held.astype(int), precision))
    assert crossnobis(values, conditions, folds, 6, noise) == pytest.approx(np.mean(expected, 0))


def test_crossnobis_is_unbiased_with_many_correlated_channels_and_missing_trials():
    rng, means = np.random.default_rng(2), []
    for _ in range(60):
        values, conditions, folds = noisy_runs(rng, 8, 4, 200, signal=0)
        kept = rng.permutation(len(values))[3:]
        means.append(
            np.nanmean(crossnobis(values[kept], conditions[kept], folds[kept], 8, "shrinkage"))
        )
    assert abs(np.mean(means)) < 3.5 * stats.sem(means)


def test_crossnobis_of_ten_thousand_voxels_needs_no_covariance_matrix():
    values, conditions, folds = noisy_runs(np.random.default_rng(3), 10, 4, 10_000)
    values[:, 0] = 7
    tracemalloc.start()
    rdm = crossnobis(values, conditions, folds, 10, "shrinkage")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rdm > 0).all()
    assert peak < 10 * values.nbytes


def test_crossnobis_of_noiseless_repeats_is_the_euclidean_distance():
    patterns = np.random.default_rng(4).normal(size=(5, 9))
    conditions, folds = np.tile(np.arange(5), 4), np.repeat(np.arange(4), 5)
    rdm = crossnobis(patterns[conditions], conditions, folds, 5, "shrinkage")
    assert rdm == pytest.approx(pdist(patterns, "sqeuclidean") / 9)


@pytest.mark.parametrize("comparison", ORACLE_NAMES)
@pytest.mark.parametrize(("tied", "missing"), [(False, False), (True, False), (True, True)])
def test_weights_on_cells_equal_rsatoolbox_on_resampled_rdms(comparison, tied, missing):
    rng = np.random.default_rng(5)
    rdms = random_rdms(rng, 5, tied, missing)
    counts = np.vstack([WHOLE, rng.multinomial(N, np.full(N, 1 / N), 70)])
    scores = compare_rdms(comparison, rdms[:2], rdms[2:], counts)
    for sample in [0, 1, 2, 70]:
        drawn = RDMs(rdms).subsample_pattern("index", np.repeat(np.arange(N), counts[sample]))
        cells = drawn.get_vectors()
        assert sample == 0 or np.isnan(cells).any()
        assert scores[sample] == pytest.approx(
            compare(cells[:2], cells[2:], ORACLE_NAMES[comparison])
        )


@pytest.mark.parametrize(
    ("comparison", "oracle"),
    [
        ("pearson", stats.pearsonr),
        ("spearman", stats.spearmanr),
        ("kendall_tau_a", stats.kendalltau),
    ],
)
def test_each_pair_of_rdms_keeps_the_cells_that_both_have(comparison, oracle, monkeypatch):
    monkeypatch.setattr(rdm_comparisons, "BLOCK_VALUES", 140)
    rng = np.random.default_rng(6)
    rdms = random_rdms(rng, 9)
    for holed in (0, 5, 6):
        rdms[holed, rng.random(rdms.shape[1]) < 0.2] = np.nan
    (scores,) = compare_rdms(comparison, rdms[:4], rdms[4:], WHOLE)
    for row, column in np.ndindex(scores.shape):
        pair = rdms[[row, 4 + column]]
        expected = oracle(*pair[:, ~np.isnan(pair).any(axis=0)]).statistic
        assert scores[row, column] == pytest.approx(expected)


@pytest.mark.parametrize("n", [255, 300])
def test_tau_a_does_not_overflow(n):
    first = np.random.default_rng(11).random((2, n * (n - 1) // 2))
    first[1] -= first[0]
    found = compare_rdms("kendall_tau_a", first[:1], first[1:], np.ones((1, n), np.int64))
    assert found.item() == pytest.approx(stats.kendalltau(*first).statistic)


def test_cka_is_the_alignment_of_centred_gram_matrices():
    rng = np.random.default_rng(7)
    x, y = rng.normal(3, 1, (N, 5)), rng.normal(size=(N, 40))
    rdms = [rdm_of(Products.of(each), "euclidean")[0][None] for each in (x, y)]
    x, y, norm = x - x.mean(axis=0), y - y.mean(axis=0), np.linalg.norm
    expected = norm(y.T @ x) ** 2 / (norm(x.T @ x) * norm(y.T @ y))
    assert compare_rdms("cka", *rdms, WHOLE).item() == pytest.approx(expected)


@pytest.mark.parametrize("comparison", ["pearson", "spearman"])
def test_a_sample_in_which_an_rdm_is_constant_has_no_correlation(comparison):
    odd_one_out = squareform(0.1 + 0.6 * np.eye(N)[0] + 0.6 * np.eye(N)[:, :1], checks=False)
    counts = np.array([[1] * N, [0, 3] + [1] * (N - 2)])
    other = random_rdms(np.random.default_rng(8), 1)
    scores = compare_rdms(comparison, odd_one_out[None], other, counts).ravel()
    assert np.isnan(scores).tolist() == [False, True]


@pytest.mark.filterwarnings("ignore:Noise ceiling for tau")
@pytest.mark.parametrize("comparison", ORACLE_NAMES)
@pytest.mark.parametrize("awkward", [False, True])
def test_noise_ceilings_match_rsatoolbox(comparison, awkward):
    rdms = random_rdms(np.random.default_rng(9), 5, awkward, awkward)
    ceiling = noise_ceiling(comparison, rdms, WHOLE)
    expected = boot_noise_ceiling(RDMs(rdms), ORACLE_NAMES[comparison])
    assert (ceiling.lower.mean(), ceiling.upper.mean()) == pytest.approx(expected)


def test_the_lower_ceiling_spreads_over_subjects_as_the_jackknife_says():
    rdms = random_rdms(np.random.default_rng(10), 5)
    ceiling = noise_ceiling("spearman", rdms, WHOLE)
    without = [boot_noise_ceiling(RDMs(np.delete(rdms, s, 0)), "spearman")[0] for s in range(5)]
    assert stats.sem(ceiling.lower[0] + ceiling.sway) == pytest.approx(np.std(without) * 2)


@pytest.mark.parametrize("comparison", ["pearson", "spearman", "whitened_cosine"])
def test_several_tiles_far_from_zero_match_rsatoolbox_on_any_number_of_cores(comparison):
    rng, n = np.random.default_rng(12), 56
    rdms = 1e4 + np.array([pdist(each) for each in rng.normal(size=(4, n, 5))]).round(2)
    counts = rng.multinomial(n, np.full(n, 1 / n), 700)
    scores = compare_rdms(comparison, rdms[:1], rdms[1:], counts)
    spread = compare_rdms(comparison, rdms[:1], rdms[1:], counts, cores=Cores(3))
    np.testing.assert_array_equal(spread, scores)
    drawn = RDMs(rdms).subsample_pattern("index", np.repeat(np.arange(n), counts[-1]))
    cells = drawn.get_vectors()
    expected = compare(cells[:1], cells[1:], ORACLE_NAMES[comparison])
    assert scores[-1] == pytest.approx(expected, abs=1e-9)
