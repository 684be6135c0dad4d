import math

import numpy as np
import pytest
from scipy import stats

from invarlab_analysis.claims import verdicts
from invarlab_analysis.stats import across_networks


@pytest.mark.parametrize(
    ("measured", "verdict"),
    [
        (0.82, "reproduced"),
        (0.66, "same direction"),
        (1.0, "same direction"),
        (0.64, "not reproduced"),
        (0.2, "not reproduced"),
        (math.nan, "not run"),
    ],
)
def test_a_value_is_judged_from_its_null(measured, verdict):
    assert verdicts.of_value(measured, published=0.8, tolerance=0.03, null=0.5) == verdict


def test_the_other_kinds_of_claim():
    assert verdicts.of_value(0.55, published=0.5, tolerance=0.02, null=0.5) == "not reproduced"
    assert [verdicts.of_bound(x, 0, 1) for x in (1, 1.1)] == ["reproduced", "not reproduced"]
    assert verdicts.of_increase(1, 0.01) == "reproduced"
    assert verdicts.of_increase(1, 0.2) == "same direction"
    assert verdicts.of_increase(-1, 0.01) == verdicts.of_increase(0, 1) == "not reproduced"
    assert verdicts.of_no_difference(0.3, n=20) == "reproduced"
    assert verdicts.of_no_difference(0.01, n=20) == "not reproduced"
    assert verdicts.of_no_difference(0.3, n=3) == "not run"


def test_tests_across_networks_equal_scipy_and_skip_missing_values():
    a, b, c = np.random.default_rng(0).normal([[0], [1], [0.5]], 1, (3, 20))
    gappy = np.append(a, np.nan)
    test = across_networks.rank_sum_test(gappy, b)
    assert (test.n, test.effect) == (20, pytest.approx(a.mean() - b.mean()))
    assert test.p == pytest.approx(stats.mannwhitneyu(a, b, method="asymptotic").pvalue)
    assert across_networks.anova_test([gappy, b, c]).p == pytest.approx(
        stats.f_oneway(a, b, c).pvalue
    )
    assert across_networks.correlation_test(a, b).effect == pytest.approx(np.corrcoef(a, b)[0, 1])
    nothing = np.array([np.nan])
    assert np.isnan(across_networks.rank_sum_test(nothing, b).p)
    assert np.isnan(across_networks.anova_test([nothing, b]).p)


def test_an_outlier_cannot_turn_a_significant_fall_into_a_rise():
    lower = np.append(-np.arange(1.0, 20), 1000)
    for test in (
        across_networks.rank_sum_test(lower, np.arange(20.0)),
        across_networks.sign_test(lower, 0),
    ):
        assert test.effect > 0
        assert test.p < 0.001
        assert verdicts.of_increase(test.direction, test.p) == "not reproduced"


def test_a_trend_counts_networks():
    rising = np.tile([np.nan, 1.0, 2, 5], (8, 1))
    assert vars(across_networks.trend_test(rising[:, ::-1]))["effect"] == pytest.approx(-1)
    test = across_networks.trend_test(rising)
    assert (test.n, test.effect, test.p) == (8, pytest.approx(1), pytest.approx(2 / 2**8))
