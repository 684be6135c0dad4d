import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from invarlab_analysis.stats.rank_sum import rank_sum


@given(
    seed=st.integers(0, 1000),
    m=st.integers(2, 60),
    n=st.integers(2, 60),
    grain=st.sampled_from([1, 3, 1e6]),
    shift=st.floats(-2, 2),
    tail=st.sampled_from(["two-sided", "greater"]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_equals_scipy_with_ties_and_zeros(seed, m, n, grain, shift, tail, dtype):
    rng = np.random.default_rng(seed)
    first, second = (
        np.maximum(np.round(grain * rng.normal(mean, 1, (20, size))), 0).astype(dtype)
        for mean, size in ((shift, m), (0, n))
    )
    expected = stats.mannwhitneyu(
        first.astype(float), second.astype(float), alternative=tail, method="asymptotic", axis=1
    ).pvalue
    all_tied = np.ptp(np.hstack([first, second]), axis=1) == 0
    np.testing.assert_allclose(rank_sum(first, second, tail), np.where(all_tied, 1, expected), 1e-9)


@pytest.mark.parametrize("tail", ["two-sided", "greater"])
@pytest.mark.parametrize("value", [0.0, 2.5])
def test_all_values_tied_is_not_significant(tail, value):
    assert rank_sum(np.full((1, 200), value), np.full((1, 200), value), tail) == [1]


def test_an_undefined_value_gives_an_undefined_p():
    first = np.array([[1, np.nan, 3], [1, 2, 3]])
    assert np.isnan(rank_sum(first, np.zeros((2, 3)), "greater")).tolist() == [True, False]
