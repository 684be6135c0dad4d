"""Similarities against brute force, published values and planted truth."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from invarlab_analysis.recordings.recording import Rdm
from invarlab_analysis.stats.channels import normalised, split_half_reliability
from invarlab_analysis.stats.pattern_comparisons import Comparisons, compare_means
from invarlab_analysis.stats.pattern_draws import Drawn, bootstrap_counts, jackknife_counts
from invarlab_analysis.stats.pattern_intervals import Summary, bootstrap_interval
from tests.analysis.pattern_studies import (
    LEVELS,
    NET,
    Study,
    crossing,
    planted,
    recorded,
    responses,
    simulated,
)

LOC, EVC = "LOC (simulated)", "EVC (simulated)"


def r(first, second):
    return np.corrcoef(first, second)[0, 1]


def by_condition(rows, name):
    return rows.pivot(index="identity", columns="level", values=name).to_numpy(float)


def brute_force(patterns, reference=0, same_level=False):
    """(identities, levels) of within and of across, from (identities, levels, units)."""
    within, across = np.zeros((2, *patterns.shape[:2]))
    for s, t in np.ndindex(within.shape):
        start = patterns[s, t if same_level else reference]
        within[s, t] = r(patterns[s, reference], patterns[s, t])
        across[s, t] = np.mean([r(start, other) for other in np.delete(patterns[:, t], s, 0)])
    return within, across


@pytest.mark.parametrize(
    ("across", "expected"),
    [("from_reference", [0.760492, 0.768376]), ("same_level", [0.755840, 0.815926])],
)
def test_macaque_values_in_any_row_order(real_data, across, expected):
    table = pd.read_csv(real_data / "brain/zhang_desimone7/spike_counts.csv")
    first, second = (
        Study(
            recorded(responses(rows, rows.filter(like="site_").to_numpy(float))),
            reference="upper",
            across=across,
        ).table("similarity")
        for rows in (table, table.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(first, second, rtol=1e-12)
    means = first.groupby("level")[["within", "across", "self"]].mean().loc[["middle", "lower"]]
    assert means["within"].tolist() == pytest.approx([0.909310, 0.895030], abs=1e-6)
    assert means["across"].tolist() == pytest.approx(expected, abs=1e-6)
    assert (means["within"] < means["self"]).all()


@pytest.mark.parametrize("across", ["from_reference", "same_level"])
@pytest.mark.parametrize("normalise", ["none", "center"])
def test_layers_responses_and_rdms_match_brute_force(across, normalise):
    rng = np.random.default_rng(0)
    values, order = planted(rng, 0.4, units=40) + 3, rng.permutation(40)
    used = values - values.mean(axis=0) * (normalise == "center")
    manifest, part = crossing().iloc[order], responses(crossing(), values)
    rdm = Rdm("RDM", None, None, part.labels, 1 - np.corrcoef(used), "correlation")
    study = Study(
        recorded(part, rdm),
        manifest,
        values[order],
        {NET: [values[order]]},
        reference=45,
        across=across,
        normalise=normalise,
    )
    within, across = brute_force(used.reshape(8, 5, -1), 1, across == "same_level")
    for source in ("IT", "RDM", "pixels", "net"):
        rows = study.table("similarity", source=source)
        assert by_condition(rows, "within") == pytest.approx(within)
        assert by_condition(rows, "across") == pytest.approx(across)
    assert list(rows)[:8] == "source seed subject layer identity level within across".split()  # noqa: SIM905


def test_summaries_match_brute_force():
    rng = np.random.default_rng(1)
    values = planted(rng, 0.3, units=30)
    study = Study(
        [], crossing(), values, {NET: [planted(rng, 0.9), planted(rng, 0)]}, collection="c"
    )
    patterns = values.reshape(8, 5, -1)

    def invariance(patterns):
        within, across = (each[:, 1:].mean() for each in brute_force(patterns))
        return (within - across) / (1 - across)

    within, across = brute_force(patterns)
    at_90 = study.row("curves", source="pixels", level=90)
    for name, sample in {"within": within[:, 2], "across": across[:, 2]}.items():
        interval = stats.ttest_1samp(sample, 0).confidence_interval()
        assert (at_90[f"{name}_low"], at_90[f"{name}_high"]) == pytest.approx(interval)
    row = study.row("invariance", source="pixels")
    nearest = np.corrcoef(values)[::5].argmax(axis=0).reshape(8, 5)
    assert 0.2 < row["accuracy"] < 1
    assert row["accuracy"] == pytest.approx((nearest[:, 1:] == np.arange(8)[:, None]).mean())
    assert row["gap"] == pytest.approx((within - across)[:, 1:].mean())
    assert row["invariance"] == pytest.approx(invariance(patterns))
    pseudo = [-7 * invariance(np.delete(patterns, s, 0)) for s in range(8)]
    margin = stats.t.ppf(0.975, 7) * stats.sem(pseudo)
    assert row["invariance_high"] - row["invariance"] == pytest.approx(margin)
    assert study.table("invariance", source="net")["criterion"].tolist() == [True, False]


@pytest.mark.parametrize("repeats", [2, 4, 5])
def test_self_is_the_corrected_split_half_r(repeats):
    rng = np.random.default_rng(2)
    labels = crossing(3, [0, 1], repeats)
    values = planted(rng, 0.5, 3, 2).repeat(repeats, axis=0) + rng.normal(size=(len(labels), 300))
    study = Study(recorded(responses(labels, values)), labels, values)
    halves = list(combinations(range(repeats), repeats // 2))
    splits = [(list(a), list(b)) for a, b in combinations(halves, 2) if not set(a) & set(b)]
    half = np.mean([r(values[a].mean(axis=0), values[b].mean(axis=0)) for a, b in splits])
    k = repeats / (repeats // 2)
    for source in ("IT", "pixels"):
        row = study.row("similarity", source=source, identity="object_1", level=0)
        assert [row["self"], row["within"]] == pytest.approx([k * half / (1 + (k - 1) * half)] * 2)


def test_with_runs_every_similarity_is_between_two():
    rng = np.random.default_rng(3)
    labels = crossing(3, [0, 1], 3).rename(columns={"repeat": "run"})
    values = planted(rng, 0.5, 3, 2).repeat(3, axis=0) + rng.normal(size=(18, 300))
    patterns = values.reshape(3, 2, 3, -1)

    def between(one, other, runs=range(3)):
        return np.mean([r(one[a], other[b]) for a, b in permutations(range(3), 2) if b in runs])

    # The first identity is absent from the last run at level 1.
    study = Study(recorded(responses(labels.drop(5), np.delete(values, 5, 0))))
    row = study.row("similarity", identity="object_1", level=1)
    assert row["within"] == pytest.approx(between(patterns[0, 0], patterns[0, 1], [0, 1]))
    assert row["self"] == pytest.approx(between(patterns[0, 0], patterns[0, 0]))
    assert row["across"] == pytest.approx(
        np.mean([between(patterns[0, 0], patterns[u, 1]) for u in (1, 2)])
    )


@pytest.mark.parametrize(
    "settings",
    [{"repeats": 7}, {"runs": 4, "repeats": 2, "run_noise": 1.5}],
    ids=["repeats", "runs"],
)
@pytest.mark.parametrize("unequal", [False, True])
def test_a_noisy_invariant_region_reaches_its_ceiling(settings, unequal):
    parts = simulated(noise=1.5, channels=3000, **settings).parts
    kept = (parts[0].labels["level"] == "0") | (parts[0].labels["repeat"] == "1") | (not unequal)
    study = Study(
        recorded(
            *(responses(p.labels[kept].dropna(axis=1), p.values[kept], p.region) for p in parts)
        )
    )
    curves = study.table("curves", source=LOC)
    assert curves["self"].max() < 0.85
    assert curves["self"].to_numpy() == pytest.approx(curves["within"].to_numpy(), abs=0.02)
    assert (curves["self"] >= curves["within_low"]).all()
    assert study.table("invariance")["invariance"].tolist() == pytest.approx([0, 1], abs=0.04)


def test_selecting_channels_drops_noise_and_finds_no_reliability_in_it():
    rng = np.random.default_rng(4)
    labels = crossing(8, [0, 1], 8)
    noise = rng.normal(size=(128, 2000))
    mixed = noise.copy()
    mixed[:, :200] += 2 * planted(rng, 0.5, 8, 2, 200).repeat(8, axis=0)
    parts = recorded(responses(labels, noise, "noise"), responses(labels, mixed, "mixed"))
    everything, chosen = Study(parts), Study(parts, min_reliability=0.6)
    assert chosen.row("recorded", region="noise")["self"] == pytest.approx(0, abs=0.1)
    assert chosen.row("invariance", source="noise")["invariance"] is None
    assert 200 < chosen.row("recorded", region="mixed")["n_selected"] < 400
    assert (
        chosen.row("recorded", region="mixed")["self"]
        > everything.row("recorded", region="mixed")["self"] + 0.05
    )
    assert chosen.row("invariance", source="mixed")["invariance"] == pytest.approx(0.5, abs=0.08)
    assert "reliability above 0.6" in chosen.report()["Recorded regions"].method


def test_channels_match_scipy():
    first, second = np.random.default_rng(5).normal(size=(2, 30, 4))
    second += 2 * first
    half = stats.pearsonr(first, second).statistic
    assert split_half_reliability(first, second) == pytest.approx(2 * half / (1 + half))
    with_constant = np.column_stack([first, np.full(30, 0.1)])
    assert normalised(with_constant, "zscore") == pytest.approx(
        np.c_[stats.zscore(first), np.zeros(30)]
    )


def test_a_draw_never_pairs_an_identity_with_its_copy():
    patterns = planted(np.random.default_rng(6), 0.8, 4, 2).reshape(4, 2, -1)
    counts = bootstrap_counts(4, 100, 0, distinct=2)
    drawn = Drawn.of(compare_means(patterns.swapaxes(0, 1), np.zeros((2, 4)), False), counts)
    assert ((counts > 0).sum(axis=0) >= 2).all()
    for count, across in zip(counts.T[:10], drawn.mean(drawn.across)[1], strict=False):
        sample = np.repeat(range(4), count.astype(int))
        each = [
            np.mean([r(patterns[s, 0], patterns[u, 1]) for u in sample if u != s]) for s in sample
        ]
        assert 1 - across == pytest.approx(np.mean(each))


def test_intervals_cover_the_truth_about_as_often_as_they_say():
    rng = np.random.default_rng(7)

    def experiment(n):
        """Identities differ in how invariant they are, and in how much they resemble the others."""
        k, common = rng.uniform(0.2, 0.8, (n, 1)), rng.uniform(0.2, 1.5, (n, 1))
        own = np.sqrt(k) * rng.normal(size=(n, 100)) + np.sqrt(1 - k) * rng.normal(size=(3, n, 100))
        return compare_means(own + common * rng.normal(size=100), np.zeros((3, n)), False)

    studies = Comparisons.stacked([experiment(8) for _ in range(1000)])
    jackknifed = Drawn.of(studies, jackknife_counts(8))
    summary = Summary.of(jackknifed, studies.named)
    gap, span = jackknifed.gap()[:, 0, 0].mean(), jackknifed.span()[:, 0, 0].mean()
    drawn = Drawn.of(studies, bootstrap_counts(8, 100, 0, distinct=2))
    for interval, truth in [
        (summary.gap[:, 0], gap),
        (summary.invariance[:, 0], gap / span),
        (summary.within[:, 1], summary.within.value[:, 1].mean()),
        (bootstrap_interval(drawn.invariance()[:, 0], 8)[0], gap / span),
    ]:
        # Eight skewed values cost even the plain t interval of within a few points.
        assert 0.89 < np.mean((interval.low < truth) & (truth < interval.high)) < 0.98


def test_subjects_are_averaged_resampled_and_contrasted():
    regions = {"EVC": {"invariance": 0.1}, "LOC": {"invariance": 0.7}, "OTC": {"invariance": 0.7}}
    study = Study([simulated(regions, subjects=6)])
    by_subject = study.table("similarity", source=LOC, level=90)
    assert study.row("curves", source=LOC, level=90)["across"] == pytest.approx(
        by_subject["across"].mean()
    )
    pooled = study.row("region_bootstrap", region=LOC, measure="invariance", level=None)
    assert pooled["estimate"] == pytest.approx(study.row("invariance", source=LOC)["invariance"])
    assert 0.6 < pooled["estimate_low"] < 0.7 < pooled["estimate_high"] < 0.8
    contrasts = study.table("contrasts", measure="invariance")
    assert contrasts["difference"].tolist() == pytest.approx([-0.6, -0.6, 0], abs=0.04)
    assert (contrasts["p_holm"] < 0.05).tolist() == [True, True, False]
    assert set(contrasts["resampled"]) == {"subjects and identities"}
    assert f"higher in {LOC} than in {EVC}" in study.report()["Contrasts between regions"].finding


def test_subjects_who_disagree_widen_the_bootstrap():
    rng = np.random.default_rng(8)
    parts = [responses(crossing(), planted(rng, k), subject=f"s{k}") for k in (0, 0.3, 0.6, 0.9)]
    study = Study(recorded(*parts))
    pooled = study.row("region_bootstrap", measure="invariance", level=None)
    expected = stats.ttest_1samp([0, 0.3, 0.6, 0.9], 0).confidence_interval()
    assert (pooled["estimate_low"], pooled["estimate_high"]) == pytest.approx(expected, abs=0.1)
    assert study.table("curves")["level"].tolist() == LEVELS
