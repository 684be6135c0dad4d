import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as scipy_stats

from benchmarks import baseline_statistics
from invarlab_analysis.stats import effective_range as stats
from invarlab_analysis.stats.across_networks import estimate, sign_test
from invarlab_analysis.stats.pixels import paired_correlations, pixel_curves
from invarlab_analysis.studies.ranges import range_row
from invarlab_core.specs.unit_axis import Axis

AXIS = Axis("azimuth", "azimuth", "circular", "°", 0, list(range(-90, 91, 15)))


def flat(groups):
    """(classes, levels, images, units) as responses and their rows."""
    rows = np.arange(np.prod(groups.shape[:3])).reshape(groups.shape[:3])
    return groups.reshape(rows.size, groups.shape[3]).astype(np.float32), rows


def contrast(groups, target, held_out=None):
    reference = stats.choose_reference(*flat(groups), target)
    return stats.contrast(*flat(groups if held_out is None else held_out), target, reference)


def noise(seed, n=30, n_units=12):
    rng = np.random.default_rng(seed)
    return np.maximum(rng.normal(np.linspace(-3, 1, n_units), 1, (4, 13, n, n_units)), 0)


@given(seed=st.integers(0, 1000), target=st.integers(0, 3))
def test_population_equals_the_plain_script(seed, target):
    groups, unseen = (noise(s, n).astype(np.float32) for s, n in ((seed, 30), (seed + 1, 9)))
    for held_out in (None, unseen):
        p = stats.population([contrast(groups, target, held_out)]).p
        np.testing.assert_allclose(p, baseline_statistics.population_p(groups, target, held_out))


def test_single_units_equal_scipy():
    groups = noise(0).astype(np.float32).astype(float)
    p = contrast(groups, 0).unit_p
    for unit, level in [(11, 0), (6, 4), (9, 12)]:
        target, *others = groups[:, level, :, unit]
        best = max(others, key=np.mean)
        test = scipy_stats.mannwhitneyu(target, best, alternative="greater", method="asymptotic")
        assert p[unit, level] == pytest.approx(test.pvalue)


@pytest.mark.parametrize(
    ("preferred", "expected"),
    [
        (range(3, 10), (105, -45, 45, False, False)),
        ([0, 1, 2, 5, 6, 7, 9, 10], (45, -15, 15, False, False)),
        (range(6, 13), (105, 0, 90, False, True)),
        (range(13), (195, -90, 90, True, True)),
        ([4, 5, 7, 8], (0, None, None, None, None)),
    ],
)
def test_the_extent_is_the_unbroken_run_around_the_front(preferred, expected):
    groups = noise(2)
    groups[1] = 0
    groups[1, list(preferred)] = 9
    row = range_row("responses", stats.population([contrast(groups, 1)]), None, AXIS, 0.05)
    assert (
        tuple(row[k] for k in ("extent", "low", "high", "low_at_limit", "high_at_limit"))
        == expected
    )


def test_a_range_that_comes_from_selection_alone_is_gone_on_held_out_identities():
    rng = np.random.default_rng(0)
    # An identity drives a unit alike at all levels, and no class differs from another.
    seen, unseen = (np.repeat(rng.normal(9, 1, (4, 1, 40, 4000)), 13, axis=1) for _ in range(2))
    means = seen[:, 6].mean(axis=1)
    lucky = np.argsort(means[0] - means[1:].max(axis=0))[-40:]
    published, held_out = (
        stats.population([contrast(seen[..., lucky], 0, each)])
        for each in (None, unseen[..., lucky])
    )
    row = range_row("responses", published, held_out, AXIS, 0.05)
    assert (row["extent"], row["held_out_extent"]) == (195, 0)


def test_no_units_give_a_missing_extent_rather_than_zero():
    curves = stats.population([contrast(noise(0)[..., :0], 0)])
    assert range_row("responses", curves, None, AXIS, 0.05)["extent"] is None


def test_longest_runs_and_their_extremes():
    significant = np.array([[1, 1, 0, 1, 1, 1], [0, 0, 0, 0, 0, 0], [1] * 6, [1, 0, 1, 0, 1, 0]])
    runs = stats.longest_runs(significant.astype(bool), np.ones(significant.shape[1]))
    assert runs.tolist() == [3, 0, 6, 1]
    narrow, wide = stats.extremes(runs, 0.3, np.random.default_rng(0))
    assert (narrow.tolist(), wide.tolist()) == ([1], [2])


@pytest.mark.parametrize("size", [8, 227, 400])
def test_pixel_correlations_equal_numpy(size):
    rng = np.random.default_rng(size)
    images = rng.integers(250, 256, (3, size, size), np.uint8)
    partners = np.concatenate([images[:1], rng.integers(0, 256, (2, size, size), np.uint8)])
    pairs = np.array([[0, 1], [2, 0], [1, 1]])
    expected = np.corrcoef(images.reshape(3, -1), partners.reshape(3, -1))[:3, 3:]
    np.testing.assert_allclose(
        paired_correlations(images, partners, pairs), np.take_along_axis(expected, pairs, 1), 1e-8
    )


def test_the_pixel_reference_is_the_best_other_class_at_each_level():
    correlations = np.random.default_rng(0).normal(size=(5, 13, 20))
    expected = baseline_statistics.pixel_p(correlations, 2)
    np.testing.assert_allclose(pixel_curves(correlations, 2).p, expected)


def test_summaries_across_networks():
    summary = estimate(np.array([3, np.nan, 5, 10]))
    interval = scipy_stats.ttest_1samp([3, 5, 10], 0).confidence_interval()
    assert (summary.n, summary.mean) == (3, 6)
    assert (summary.ci_low, summary.ci_high) == pytest.approx(tuple(interval))
    assert np.isnan(estimate(np.array([4.0])).sd)
    assert sign_test(np.array([105, 105, 105, 105, 75, np.nan]), 75).p == pytest.approx(2 / 16)
    assert np.isnan(sign_test(np.array([np.nan]), 75).p)


@pytest.mark.parametrize(
    ("spacing", "reference", "levels", "significant", "expected"),
    [
        ("logarithmic", 1, [0.25, 0.5, 1, 4], [0, 1, 1, 1], (4.5, 0.5, 4, True)),
        ("linear", 0, [0, 0.1, 0.2, 0.3], [1, 1, 1, 0], (0.3, 0, 0.2, False)),
        ("circular", 0, [270, 0, 90, 180], [1, 1, 0, 1], (270, 180, 0, False)),
        ("circular", 0, [270, 0, 90, 180], [1, 1, 1, 1], (360, 270, 180, False)),
        ("circular", 0, [-60, 0, 60], [1, 0, 1], (0, None, None, None)),
        ("ordinal", "mid", ["low", "mid", "high"], [0, 1, 1], (2, "mid", "high", True)),
        ("nominal", "sun", ["sun", "lamp", "dusk"], [1, 0, 1], (None,) * 4),
    ],
)
def test_an_extent_follows_the_spacing(spacing, reference, levels, significant, expected):
    axis = Axis("factor", "factor", spacing, "", reference, levels)
    assert axis.in_order(levels[::-1]) == levels
    noise = np.tile(np.arange(20.0), (len(levels), 1))
    row = range_row("r", stats.Curves(noise + 50 * np.c_[significant], noise), None, axis, 0.05)
    assert (row["extent"], row["low"], row["high"], row["high_at_limit"]) == expected
    assert row["n_levels"] == sum(significant)
    if expected[0]:
        runs = stats.longest_runs(np.array([significant]), np.array(axis.widths), axis.is_closed)
        assert runs == [expected[0]]
