import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from invarlab_analysis.stats.chance import chance_counts, chance_p, discoveries, draw_permutations
from invarlab_analysis.stats.equivalence import equivalence
from invarlab_analysis.stats.replication import replication
from invarlab_analysis.stats.selectivity import selective_units


def laid_out(groups):
    """Responses and rows, from (..., images, units)."""
    flat = groups.reshape(-1, groups.shape[-1]).astype(np.float32)
    return flat, np.arange(len(flat)).reshape(groups.shape[:-1])


def at_most(rate, hits):
    return hits.mean() <= rate + 3 * np.sqrt(rate * (1 - rate) / hits.size)


def test_replication_agrees_with_scipy():
    groups = np.round(np.random.default_rng(0).normal(-1, 1, (4, 30, 80)), 1).astype(np.float32)
    groups[0] += np.linspace(0, 1.5, 80, dtype=np.float32)
    responses, rows = laid_out(groups)
    found = replication(responses, rows[0], rows[1:], 0.05)
    tests = stats.mannwhitneyu(groups[:1], groups[1:], alternative="greater", axis=1)
    np.testing.assert_allclose(found.p, tests.pvalue.max(axis=0), rtol=1e-5)
    assert (found.keeps_class == (groups.mean(axis=1, dtype=float).argmax(axis=0) == 0)).all()
    assert ((found.index > 0) == found.keeps_class).all()
    assert 10 < found.passes.sum() < found.keeps_class.sum() < 80


def test_units_chosen_by_luck_do_not_replicate_and_planted_ones_do():
    rng = np.random.default_rng(1)
    chosen, new = rng.normal(size=(2, 2, 50, 20_000))
    chosen[0, :, :100] += 1.2
    new[0, :, :100] += 1.2
    responses, rows = laid_out(chosen)
    units = selective_units(responses, rows, rows[::-1], 0.05)
    units = units.unit[units.preferred == 0]
    before, after = (
        replication(laid_out(each[..., units])[0], rows[0], rows[1:], 0.05)
        for each in (chosen, new)
    )
    lucky = units >= 100
    assert before.passes.mean() > 0.99
    assert after.passes[~lucky].sum() == 100
    assert at_most(0.05, after.passes[lucky])
    assert after.keeps_class[lucky].mean() == pytest.approx(0.5, abs=0.08)


@given(
    seed=st.integers(0, 1000),
    n_classes=st.integers(2, 4),
    twins=st.booleans(),
    kind=st.sampled_from(["signed", "counts", "sparse", "offset"]),
)
def test_chance_counts_are_those_of_selecting_again(seed, n_classes, twins, kind):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(2, n_classes, 22, 150))
    values = {
        "signed": values,
        "counts": np.round(values),
        "sparse": np.maximum(values - rng.uniform(0, 4, 150), 0),
        "offset": values * 1e-2 - 1e3,
    }[kind]
    responses, (intact, scrambled) = laid_out(values)
    orders = draw_permutations(n_classes, 22, 5, rng)
    counts = sum(
        chance_counts(block.copy(), intact, scrambled if twins else None, orders, 0.3)
        for block in np.split(responses, [70], axis=1)
    )
    assert counts.sum() > 0
    for order, found in zip(orders, counts, strict=True):
        groups = responses[intact.ravel()[order]].astype(float)
        for name, own in enumerate(groups):
            rivals = np.delete(groups, name, axis=0)
            if twins:
                rivals = np.r_[rivals, responses[scrambled.ravel()[order[name]]][None]]
            p = stats.mannwhitneyu(own[None], rivals, axis=1, method="asymptotic").pvalue
            best = own.mean(axis=0) > rivals.mean(axis=1).max(axis=0)
            assert found[name] == (best & (p < 0.3).all(axis=0)).sum()


def test_the_repeats_of_an_identity_are_permuted_together():
    orders = draw_permutations(3, 8, 20, np.random.default_rng(0), together=4)
    assert (np.sort(orders.reshape(20, -1)) == np.arange(24)).all()
    assert (np.ptp(orders.reshape(-1, 4) // 4, axis=1) == 0).all()
    assert len(np.unique(orders, axis=0)) > 10


def test_a_count_is_beyond_chance_only_where_units_are_planted():
    rng = np.random.default_rng(2)
    values = rng.normal(size=(2, 3, 40, 4000))
    values[0, 1, :, :200] += 1.5
    responses, rows = laid_out(values)
    by_chance = chance_counts(responses, *rows, draw_permutations(3, 40, 99, rng), 0.05)
    observed = np.bincount(selective_units(responses, *rows, 0.05).preferred)
    p = chance_p(observed, by_chance)
    assert p[1] == 0.01
    assert p[[0, 2]].min() > 0.01


def test_discoveries_agree_with_scipy_without_the_large_p():
    p = np.random.default_rng(3).uniform(size=2000) ** 3
    expected = stats.false_discovery_control(p) <= 0.05
    assert expected.any()
    assert (discoveries(p[p < 0.05], len(p), 0.05) == expected[p < 0.05]).all()
    assert not discoveries(np.array([0.04]), 10, 0.05).any()
    assert discoveries(np.array([]), 10, 0.05).size == 0


def test_false_discoveries_are_controlled_when_two_classes_tie_for_first():
    values = np.random.default_rng(4).normal(size=(2, 3, 40, 12_000))
    values[0, :2] += 3
    values[0, 0, :, :2000] += 1.5
    responses, rows = laid_out(values)
    units = selective_units(responses, *rows, 0.05)
    found = units.unit[discoveries(units.p, 12_000, 0.05)]
    assert at_most(0.05, np.isin(np.arange(2000, 12_000), units.unit))
    assert (units.unit >= 2000).mean() > 0.1
    assert at_most(0.05, found >= 2000)
    assert (found < 2000).sum() > 1990


def tuned(rng, means, noise, n_units, n=50):
    """Levels of the same identities, and other classes, whose mean is 0."""
    own = rng.normal(size=(n, n_units)) + rng.normal(size=(len(means), n, n_units))
    own = np.array(means)[:, None, None] + noise * own
    responses, rows = laid_out(np.r_[own, noise * rng.normal(size=(1, n, n_units))])
    return responses, rows[:-1], rows[-1]


def test_equivalence_agrees_with_scipy_at_any_gain_and_offset():
    responses, rows, others = tuned(np.random.default_rng(5), [1.0, 1.2, 0.9], 0.5, 30)
    own, rest = responses[rows].astype(float), 0.5 * responses[others].astype(float)
    expected = [
        stats.ttest_ind(
            0.5 * own.mean(axis=0) - own[a] + own[b], rest, equal_var=False, alternative="greater"
        ).pvalue
        for a in range(3)
        for b in range(3)
        if a != b
    ]
    for changed in (responses, responses * 1e-9, responses - 7):
        found = equivalence(changed, rows, others, 0.5, 0.05)
        np.testing.assert_allclose(found.p, np.max(expected, axis=0), rtol=1e-3)


@pytest.mark.parametrize("means", [[1.25, 0.75], [1.25, 1, 1, 1, 0.75]])
def test_equivalence_holds_its_error_rate_at_the_margin(means):
    found = equivalence(*tuned(np.random.default_rng(6), means, 0.2, 6000), 0.5, 0.05)
    assert at_most(0.05, found.equivalent)
    assert found.equivalent.mean() > 0.04
    assert found.change.mean() == pytest.approx(0.5, abs=0.01)


def test_equivalence_finds_flat_units_but_not_weak_noisy_or_silent_ones():
    rng = np.random.default_rng(7)

    def share(mean, noise):
        return equivalence(*tuned(rng, [mean] * 5, noise, 300), 0.5, 0.05).equivalent.mean()

    assert share(1, 0.3) > 0.99
    assert share(1, 0) == 1
    assert max(share(0.05, 0.3), share(1, 6), share(0, 0), share(-1, 0.1)) < 0.01
