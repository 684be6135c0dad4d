"""Intervals, error rates and the choice of a best layer, on data whose truth is known."""

import numpy as np
import pytest
from rsatoolbox.util.inference_util import extract_variances
from scipy import stats
from scipy.spatial.distance import pdist
from statsmodels.stats.multitest import multipletests

from invarlab_analysis.stats.corrections import corrected
from invarlab_analysis.stats.rdm_comparisons import compare_rdms
from invarlab_analysis.stats.rdm_inference import Samples, held_out_score, mean_scores

N, SUBJECTS = 24, 8


def rdms(*patterns):
    return np.array([pdist(each, "correlation") for each in patterns])


def subjects_around(rng, truth, count=SUBJECTS):
    return rdms(*(truth + rng.normal(size=(count, *truth.shape))))


def test_over_subjects_alone_it_is_the_t_test():
    scores = np.random.default_rng(0).normal(0.1, 0.1, (1, 3, SUBJECTS))
    means = mean_scores(scores, Samples.draw(N, 0, np.random.default_rng(0)), True)
    assert means.p_above_zero() == pytest.approx(
        stats.ttest_1samp(scores[0], 0, axis=1, alternative="greater").pvalue
    )
    expected = stats.ttest_1samp(scores[0], 0, axis=1).confidence_interval()
    assert np.array(means.interval()) == pytest.approx(np.array(expected))


def test_the_standard_error_is_rsatoolboxs_of_drawn_subjects_and_stimuli():
    rng = np.random.default_rng(1)
    samples, many = Samples.draw(N, 10_000, rng), 40
    by_subject, by_draw = rng.normal(0, 6, many), rng.normal(size=(len(samples.counts), 1))
    scores = by_subject + by_draw + rng.normal(0, 4, (len(samples.counts), many))
    scores[0] = by_subject
    drawn, picks = scores[samples.draws], rng.integers(many, size=(10_000, many))
    both = np.take_along_axis(drawn, picks, axis=1).mean(axis=1).var()
    variances = np.array([both, by_subject[picks].mean(axis=1).var(), drawn.mean(axis=1).var()])
    (expected,), *_ = extract_variances(variances[:, None, None], False, many, N)
    assert mean_scores(scores[:, None], samples, True).se ** 2 == pytest.approx(
        [expected], rel=0.05
    )


@pytest.mark.parametrize(("correction", "oracle"), [("holm", "holm"), ("fdr", "fdr_bh")])
def test_corrections_match_statsmodels_and_skip_missing_tests(correction, oracle):
    p = np.random.default_rng(2).random(20) ** 3
    p[[3, 11]] = np.nan
    adjusted, made = corrected(p, correction), ~np.isnan(p)
    assert adjusted[made] == pytest.approx(multipletests(p[made], method=oracle)[1])
    assert np.isnan(adjusted[~made]).all()
    assert np.isnan(corrected(p[~made], correction)).all()


def test_unrelated_layers_pass_no_more_often_than_stated_and_their_best_is_held_to_zero():
    """Subjects share a geometry, so a layer that fits these stimuli by chance fits them all."""
    rng, p, p_of_subjects, best, held_out = np.random.default_rng(3), [], [], [], []
    for _ in range(100):
        samples = Samples.draw(N, 100, rng)
        layers = rdms(*rng.normal(size=(10, N, 10)))
        brains = subjects_around(rng, rng.normal(size=(N, 10)))
        scores = compare_rdms("spearman", layers, brains, samples.counts)
        p.append(mean_scores(scores, samples, True).p_above_zero())
        p_of_subjects.append(mean_scores(scores, Samples.draw(N, 0, rng), True).p_above_zero())
        best.append(scores[0].mean(axis=1).max())
        held_out.append(held_out_score(scores[0], scores[samples.halves], True))
    assert np.mean(np.array(p) < 0.05) <= 0.05 < np.mean(np.array(p_of_subjects) < 0.05)
    assert np.mean([corrected(each, "fdr").min() < 0.05 for each in p]) <= 0.05
    assert np.mean(best) > 10 * stats.sem(best)
    assert abs(np.mean(held_out)) < 3.5 * stats.sem(held_out)


@pytest.mark.parametrize("comparison", ["spearman", "whitened_cosine"])
def test_intervals_cover_the_mean_over_new_subjects_and_stimuli(comparison):
    rng, intervals, means = np.random.default_rng(4), [], []
    for _ in range(60):
        samples, truth = Samples.draw(N, 100, rng), rng.normal(size=(N, 10))
        layer = rdms(truth + rng.normal(size=truth.shape))
        counts = samples.counts[: samples.draws.stop]
        scores = compare_rdms(comparison, layer, subjects_around(rng, truth), counts)
        found = mean_scores(scores, samples, True)
        intervals.append(np.ravel(found.interval()))
        means.append(found.mean.item())
    low, high = np.transpose(intervals)
    assert np.mean((low < np.mean(means)) & (np.mean(means) < high)) >= 0.9
    assert np.mean(high - low) / 2 < 5 * np.std(means)


def test_a_layer_that_fits_one_subject_alone_gains_nothing_when_held_out():
    whole = np.array([[0.9, 0.0, 0.0], [0.2, 0.2, 0.2]])
    none = np.empty((0, 2, 3))
    assert held_out_score(whole, none, True) == pytest.approx(0.2 / 3)
    assert np.isnan(held_out_score(whole[:, :1], none[..., :1], True))
