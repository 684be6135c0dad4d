import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from invarlab_analysis.stats.unit_types import unit_types


def classify(groups, peak="maximum"):
    """Of (levels, images, units)."""
    levels, n, n_units = groups.shape
    responses = groups.reshape(levels * n, n_units).astype(np.float32)
    return unit_types(responses, np.arange(levels * n).reshape(levels, n), 0.05, peak)


@pytest.mark.filterwarnings("ignore:.*constant")
@given(seed=st.integers(0, 1000), levels=st.integers(2, 7), n=st.integers(2, 50))
def test_anova_equals_scipy_with_ties_and_silent_units(seed, levels, n):
    rng = np.random.default_rng(seed)
    offsets = rng.normal(0, 0.4, (levels, 1, 30)) + np.linspace(-6, 2, 30)
    groups = np.maximum(np.round(2 * (offsets + rng.normal(size=(levels, n, 30)))), 0)
    groups[:, :, 0] = 0
    types, varies = classify(groups), np.ptp(groups, axis=(0, 1)) > 0
    np.testing.assert_allclose(types.p[varies], stats.f_oneway(*groups).pvalue[varies], 1e-7)
    assert ((types.type == "silent") == ~groups.any(axis=(0, 1))).all()


def test_planted_types():
    noise = np.tile(np.linspace(0, 1, 9), (5, 1))
    means = {
        "invariant": [3, 3, 3, 3, 3],
        "specific": [1, 1, 1, 5, 1],
        "unclassified": [5, 1, 1, 1, 5],
    }
    units = [noise + np.array(each)[:, None] for each in means.values()]
    types = classify(np.stack([*units, 0 * noise, 0 * noise + 2], axis=2))
    assert types.type.tolist() == [*means, "silent", "invariant"]
    assert types.preferred.tolist() == [-1, 3, -1, -1, -1]
    sd = np.std(means["specific"], ddof=1)
    np.testing.assert_allclose(
        types.invariance_index, [np.nan, 1 / sd, 0.456435, np.nan, np.nan], 1e-5
    )
    np.testing.assert_allclose(types.relative_invariance_index[1], 2.3 / sd)


def test_the_stricter_peak_wants_exactly_one_level_above_mean_plus_sd():
    means = np.array([[0, 0, 0, 9, 10], [0, 0, 0, 1, 10], [0, 9, 9, 9, 10]]).T
    groups = means[:, None, :] + np.linspace(0, 0.1, 6)[None, :, None]
    assert classify(groups).preferred.tolist() == [4, 4, 4]
    assert classify(groups, "above_mean_plus_sd").preferred.tolist() == [4, 4, -1]
    groups[3, :, 0] += 0.9
    assert classify(groups, "above_mean_plus_sd").type[0] == "unclassified"


def test_no_units():
    assert len(classify(np.zeros((5, 4, 0))).type) == 0


def test_an_offset_changes_nothing_for_units_that_are_not_rectified():
    groups = np.random.default_rng(0).normal([[[0]], [[2]], [[1]]], 1, (3, 20, 4)).round(1)
    groups[:, :, 0] = groups.min()
    rows, responses = np.arange(60).reshape(3, 20), groups.reshape(60, 4).astype(np.float32)
    first, second = (
        unit_types(responses - offset, rows, 0.05, "maximum", -offset, -10 - offset)
        for offset in (0, 64)
    )
    assert first.type.tolist() == second.type.tolist() == ["silent"] + ["specific"] * 3
    np.testing.assert_allclose(first.means, groups.mean(axis=1).T + 10, 1e-5)
    np.testing.assert_allclose(*(t.relative_invariance_index for t in (first, second)), 1e-4)
