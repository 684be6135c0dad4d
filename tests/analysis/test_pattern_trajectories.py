"""Likeness, smoothing, the onset and the crossover."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from statsmodels.gam.api import BSplines, GLMGam

from invarlab_analysis.stats.pattern_trajectories import Transition, smoothed
from invarlab_analysis.stats.products import Products
from tests.analysis.pattern_studies import NET, Study, crossing, network_study, planted, simulated

LOC = "LOC (simulated)"


@pytest.mark.parametrize(("n", "noise", "gaps"), [(18, 0.1, []), (80, 0.3, [3, 40, 41, 42])])
def test_the_gam_matches_statsmodels(n, noise, gaps):
    y = np.tanh(np.linspace(-4, 3, n)) + np.random.default_rng(n).normal(0, noise, n)
    y[gaps] = np.nan
    kept = np.flatnonzero(np.isfinite(y))
    splines = BSplines(kept[:, None] / n, df=[10], degree=[3], include_intercept=True)

    def fit(log_alpha):
        return GLMGam(y[kept], smoother=splines, alpha=np.exp(log_alpha)).fit()

    def gcv(log_alpha):
        """Craven and Wahba's. That of statsmodels divides by the degrees of freedom once more."""
        result = fit(log_alpha)
        return np.square(result.resid_response).sum() / (len(kept) - result.hat_matrix_trace) ** 2

    best = minimize_scalar(gcv, bounds=(-16, 2), options={"xatol": 0.02})
    ours = smoothed(y[:, None], 10)[:, 0]
    assert ours[kept] == pytest.approx(fit(best.x).fittedvalues, abs=0.005)
    assert np.isnan(ours[gaps]).all()


@pytest.mark.parametrize("with_reference", [True, False])
def test_likeness_matches_brute_force(with_reference):
    study = network_study(
        [0.5], [simulated(subjects=3)], likeness_includes_reference=with_reference
    )

    def profiles(source):
        rows = study.table("similarity", source=source).query(
            "level != 0 or @with_reference", local_dict={"with_reference": with_reference}
        )
        means = rows.groupby(["identity", "level"])[["within", "across"]].mean()
        return means.to_numpy().reshape(8, -1)

    each = [np.corrcoef(a, b)[0, 1] for a, b in zip(profiles("net"), profiles(LOC), strict=True)]
    assert study.row("likeness", region=LOC)["likeness"] == pytest.approx(np.mean(each))


def test_the_true_profile_reaches_the_ceiling():
    recording = simulated(subjects=4, noise=3, channels=60, identities=40)
    study = network_study([1], [recording], identities=40)
    ceiling = study.row("regions", region=LOC)
    assert ceiling["between_subjects"] < 0.7
    assert study.row("likeness", region=LOC)["likeness"] == pytest.approx(
        ceiling["likeness_ceiling"], abs=0.03
    )


@pytest.mark.parametrize("first", [5, 12])
def test_a_transition_is_found_where_it_was_planted(first):
    study = network_study([0.02] * (first - 1) + [0.95] * (19 - first), [simulated(subjects=3)])
    for row in (study.row("crossover"), study.row("onset")):
        assert (row["outcome"], row["layer"]) == ("from_layer", f"layer{first}")
        assert row["depth"] == first / 18
        assert first - 1 <= row["layer_index_low"] <= first <= row["layer_index_high"] <= first + 1
        assert (row["share_never"], row["share_always"]) == (0, 0)
    likeness = study.table("likeness", region=LOC)
    assert (likeness["smoothed_low"] < likeness["smoothed_high"]).all()
    assert f"from layer {first} of 18" in study.report()["Brain likeness and crossover"].finding


@pytest.mark.parametrize(
    ("layers", "outcome"),
    [([0.02] * 12, "never"), ([0.02, 0.9] * 3 + [0.02] * 6, "never"), ([0.9] * 12, "always")],
)
def test_never_and_always_are_answers(layers, outcome):
    study = network_study(layers, [simulated()])
    for row in (study.row("crossover"), study.row("onset")):
        assert (row["outcome"], row[f"share_{outcome}"]) == (outcome, 1)
        assert row["layer_index"] == {"never": None, "always": 1}[outcome]


def test_named_regions_replace_the_defaults():
    recording = simulated({"V1": {"invariance": 0}, "IT": {"invariance": 1}})
    assert network_study([0.9] * 5, [recording]).table("crossover").empty
    named = network_study([0.9] * 5, [recording], high_region="IT", low_region="V1")
    assert named.row("crossover")["outcome"] == "always"


def test_an_interval_is_open_where_enough_draws_never_cross():
    above = np.arange(4)[:, None] >= np.array([2] + [0] * 10 + [2] * 85 + [4] * 5)
    assert Transition.of(above, np.array([1, 2, 5, 6])) == Transition(5, False, 1, None, 0.05, 0.1)


def in_single_precision(values):
    rounded = values.astype(np.float32)
    length = np.linalg.norm(rounded.astype(float), axis=1).mean()
    return Products.of_network(Products.of(rounded).matrix, "float32", length)


@pytest.mark.parametrize("normalise", ["none", "center"])
def test_collapsed_layers_give_no_finding(normalise):
    rng = np.random.default_rng(0)
    common = rng.normal(size=300)
    flat = [planted(rng, 0.02) for _ in range(6)]
    collapsed = [scale * (common + 1e-7 * planted(rng, 0.99)) for scale in (1e-9, 1, 1e8)]
    layers = list(map(in_single_precision, flat + collapsed))
    study = Study([simulated()], crossing(), planted(rng, 0.2), {NET: layers}, normalise=normalise)
    for name, column in [
        ("similarity", "within"),
        ("invariance", "criterion"),
        ("invariance", "accuracy"),
        ("likeness", "smoothed"),
    ]:
        late = study.table(name, source="net").query("layer_index > 6")
        assert len(late)
        assert late[column].isna().all()
        assert late["note"].str.contains("rounding error").all()
    for row in (study.row("onset"), study.row("crossover")):
        assert (row["outcome"], row["n_used"], row["share_never"]) == ("never", 6, 1)


def test_tiny_differences_above_the_rounding_error_are_kept():
    rng = np.random.default_rng(1)
    layer = in_single_precision(1e-9 * (rng.normal(size=300) + 3e-4 * planted(rng, 0.7)))
    row = Study([], crossing(), planted(rng, 0.2), {NET: [layer]}).row("invariance", source="net")
    assert row["gap"] < 1e-7
    assert row["invariance"] == pytest.approx(0.7, abs=0.03)


def test_a_layer_that_only_rescales_the_pixels_is_not_above_them():
    pixels = planted(np.random.default_rng(2), 0.2)
    layers = [in_single_precision(gain * pixels + 1) for gain in (0.1, 3, 7)]
    assert Study([], crossing(), pixels, {NET: layers}).row("onset")["share_never"] == 1
