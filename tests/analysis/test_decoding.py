import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from invarlab_analysis.stats.decoding import decode, decode_patterns
from invarlab_analysis.stats.decoding_plan import plan_decoding


def crossed(n_identities, n_levels, n_repeats):
    return np.indices((n_identities, n_levels, n_repeats)).reshape(3, -1)


@pytest.mark.parametrize("split", ["identity", "run", "repeat"])
def test_agrees_with_scikit_learn_and_never_tests_what_it_trained_on(split):
    rng = np.random.default_rng(0)
    identity, level, repeat = crossed(11, 3, 4)[:, 1:]
    target = identity % 3 if split == "identity" else identity
    patterns = 5 + rng.normal(size=(11, 8))[target] + 1.5 * rng.normal(size=(len(level), 8))
    plan = plan_decoding(identity, level, target, repeat if split == "run" else None)
    assert plan.split == split
    guesses = np.full((3, len(level)), -1)
    for train, test in plan.folds:
        apart = {"identity": identity, "run": repeat, "repeat": np.arange(len(level))}[split]
        assert not set(apart[train]) & set(apart[test])
        for trained in range(3):
            rows = train[level[train] == trained]
            fitted = NearestCentroid().fit(patterns[rows], target[rows])
            guesses[trained, test] = fitted.predict(patterns[test])
    expected = [
        [balanced_accuracy_score(target[level == at], row[level == at]) for at in range(3)]
        for row in guesses
    ]
    found = decode(patterns @ patterns.T, plan)
    np.testing.assert_allclose(found.cells.value, expected)
    np.testing.assert_allclose(decode_patterns(patterns, plan).cells.value, expected)
    np.testing.assert_allclose(found.cells.chance, 1 / len(set(target)))
    assert found.same.value == pytest.approx(np.diagonal(expected).mean())


def test_single_images_are_templates_and_leave_the_diagonal_undefined():
    identity, level, _ = crossed(12, 2, 1)
    rng = np.random.default_rng(1)
    patterns = rng.normal(size=(12, 5))[identity] + rng.normal(size=(24, 5))
    distances = ((patterns[:, None] - patterns) ** 2).sum(axis=2)
    found = decode(-distances / 2, plan_decoding(identity, level))
    for trained in (0, 1):
        nearest = KNeighborsClassifier(1).fit(patterns[level == trained], np.arange(12))
        score = nearest.score(patterns[level != trained], np.arange(12))
        assert found.cells.value[trained, 1 - trained] == pytest.approx(score)
    assert np.isnan([*found.cells.value.diagonal(), found.same.value, found.same.low]).all()


def test_a_template_is_not_tested_within_its_own_run():
    identity, level, _ = crossed(4, 3, 1)
    plan = plan_decoding(identity, level, runs=np.where(level == 2, 9, identity))
    defined = np.isfinite(decode(np.eye(12), plan).cells.value)
    assert defined.tolist() == [[False, False, True], [False, False, True], [True, True, False]]


def test_a_constant_layer_is_at_chance_and_an_undefined_one_has_no_value():
    plan = plan_decoding(*crossed(5, 2, 3)[:2])
    np.testing.assert_allclose(decode(np.full((30, 30), 0.1), plan).cells.value, 0.2)
    assert np.isnan(decode(np.full((30, 30), np.nan), plan).cells.value).all()


def test_only_an_invariant_code_transfers():
    identity, level, _ = crossed(8, 3, 5)
    rng, plan = np.random.default_rng(2), plan_decoding(identity, level)
    codes, noise = rng.normal(size=(3, 8, 200)), rng.normal(size=(120, 200))
    invariant, specific = (
        decode(each @ each.T, plan) for each in (codes[at, identity] + noise for at in (0, level))
    )
    assert invariant.across.value == invariant.same.value == specific.same.value == 1
    assert specific.across.low < 1 / 8
    assert specific.across.value < 0.3


@pytest.mark.parametrize(
    ("n_identities", "n_repeats", "n_classes"), [(40, 1, 2), (13, 1, 2), (4, 10, 4), (20, 1, 20)]
)
def test_intervals_cover_chance_on_null_data(n_identities, n_repeats, n_classes):
    identity, level, _ = crossed(n_identities, 2, n_repeats)
    rng, plan = np.random.default_rng(3), plan_decoding(identity, level, identity % n_classes)
    values, missed = [], []
    for _ in range(300):
        patterns = rng.normal(size=(len(level), 300))
        if plan.decoded == "class":
            patterns += 3 * rng.normal(size=(n_identities, 300))[identity]
        else:
            patterns += rng.normal(size=(2, n_identities, 300))[level, identity]
        cells = decode(patterns @ patterns.T, plan).cells
        values.append(cells.value[0, 1])
        missed.append(not cells.low[0, 1] <= 1 / n_classes <= cells.high[0, 1])
    assert np.mean(values) == pytest.approx(1 / n_classes, abs=0.03)
    assert np.mean(missed) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 300)
