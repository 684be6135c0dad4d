import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import baseline_statistics
from invarlab_analysis.stats.blocks import joined
from invarlab_analysis.stats.selectivity import selective_units


def select(groups, alpha=0.001, seed=0):
    """Of (2, classes, images, units), with the rows shuffled as no manifest would."""
    flat = groups.reshape(-1, groups.shape[-1]).astype(np.float32)
    rows = np.random.default_rng(seed).permutation(len(flat))
    responses = np.empty_like(flat)
    responses[rows] = flat
    return selective_units(responses, *rows.reshape(groups.shape[:3]), alpha)


def rectified(seed, n_classes=4, n=40, n_units=150):
    rng = np.random.default_rng(seed)
    tuning = rng.normal(0, 1, (2, n_classes, 1, n_units)) + rng.normal(0, 2, n_units)
    return np.maximum(np.round(tuning + rng.normal(size=(2, n_classes, n, n_units)), 1), 0)


@given(seed=st.integers(0, 1000), n_classes=st.integers(2, 5), alpha=st.sampled_from([0.05, 0.001]))
def test_picks_the_units_that_scipy_picks(seed, n_classes, alpha):
    groups = rectified(seed, n_classes).astype(np.float32)
    found = select(groups, alpha, seed)
    expected = baseline_statistics.selective_units(*groups, alpha)
    assert len(found.unit) > 0
    for index, units in enumerate(expected):
        assert found.unit[found.preferred == index].tolist() == units.tolist()


def test_finds_planted_units_and_no_others():
    groups = np.random.default_rng(1).normal(5, 1, (2, 3, 100, 6))
    groups[0, 1, :, 0] += 2  # selective for class 1
    groups[:, 2, :, 1] += 2  # as fond of the scrambled images
    groups[0, :2, :, 2] += 2  # fond of two classes
    groups[..., 3] = 0  # silent
    groups[0, 0, :, 4] += 2  # selective for class 0, whatever other classes' scrambles do
    groups[1, 1, :, 4] += 9
    groups[1, 2, :, 5] += 2  # prefers a scramble
    found = select(groups)
    assert dict(zip(found.unit, found.preferred, strict=True)) == {0: 1, 4: 0}


def test_indices_and_p_follow_their_definitions():
    groups = rectified(3).astype(np.float32).astype(float)
    found = select(groups)
    assert len(found.unit) > 10
    for at, (unit, preferred) in enumerate(zip(found.unit, found.preferred, strict=True)):
        shown = np.vstack([groups[0, :, :, unit], groups[1, preferred, :, unit]])
        target, others = shown[preferred], np.delete(shown, preferred, axis=0)
        best = others[others.mean(axis=1).argmax()]
        for index, other in ((found.index, best), (found.pooled_index, others.ravel())):
            spread = np.sqrt((target.var(ddof=1) + other.var(ddof=1)) / 2)
            np.testing.assert_allclose(index[at], (target.mean() - other.mean()) / spread)
        p = [stats.mannwhitneyu(target, other, method="asymptotic").pvalue for other in others]
        np.testing.assert_allclose(found.p[at], max(p))
        z = (shown.mean(axis=1) - best.mean()) / (best.std(ddof=1) or np.nan)
        np.testing.assert_allclose(found.z[at], z, atol=1e-12)


def test_what_is_undefined_is_missing_rather_than_infinite():
    groups = np.zeros((2, 2, 30, 1))
    groups[0, 0] = 1
    found = select(groups)
    assert found.unit.tolist() == [0]
    assert np.isnan([found.index[0], found.pooled_index[0], *found.z[0]]).all()


def test_blocks_of_units_give_the_whole():
    responses = rectified(5).reshape(-1, 150).astype(np.float32)
    rows = np.arange(len(responses)).reshape(2, 4, 40)
    whole = selective_units(responses, *rows, 0.001)
    parts = joined(
        selective_units(responses[:, start : start + 64].copy(), *rows, 0.001, start)
        for start in range(0, 150, 64)
    )
    np.testing.assert_equal(vars(parts), vars(whole))
