import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from invarlab_analysis.stats.detection import (
    accuracies,
    activity,
    draw_split,
    products_of,
    summed_products,
)

LABELS = np.arange(120) < 60


def responses(rng, signal):
    """(levels, 120, units): the target drives ten units, at each level by its own amount."""
    values = rng.normal(50, 5, (len(signal), 120, 30))
    values[:, :60, :10] += np.array(signal)[:, None, None]
    return values


def summed(values):
    blocks = np.array_split(values.reshape(-1, values.shape[-1]), 3, axis=1)
    return summed_products(blocks, np.r_[:120, 240:360])


def on_demand(values):
    return products_of(values.reshape(-1, values.shape[-1]))


@given(seed=st.integers(0, 1000), n_twins=st.integers(0, 59), n_train=st.integers(2, 59))
def test_no_identity_is_on_both_sides(seed, n_twins, n_train):
    split = draw_split(60, n_train, n_twins, np.random.default_rng(seed))
    identity = np.arange(120)
    identity[60 : 60 + n_twins] -= 60
    assert not set(identity[split.train]) & set(identity[split.test])
    assert np.bincount(LABELS[split.train]).tolist() == [n_train, n_train]
    assert np.bincount(LABELS[split.test]).tolist() == [60 - n_train, 60 - n_train]


@pytest.mark.parametrize("products", [summed, on_demand])
@pytest.mark.parametrize("c", [1, 0.001])
@pytest.mark.parametrize("train_level", [0, 2])
def test_equals_a_linear_svm_on_the_raw_responses(train_level, c, products):
    rng = np.random.default_rng(0)
    values, split = responses(rng, [4, 2, 1]), draw_split(60, 40, 4, rng)
    svm = SVC(kernel="linear", C=c).fit(values[train_level, split.train], LABELS[split.train])
    expected = [svm.score(level[split.test], LABELS[split.test]) for level in values]
    assert (
        accuracies(products(values), LABELS, split, train_level, range(3), c).tolist() == expected
    )


def test_a_planted_signal_is_found_and_shuffled_labels_give_chance():
    rng = np.random.default_rng(1)
    products = summed(responses(rng, [15, 15, 0]))
    splits = [draw_split(60, 40, 4, rng) for _ in range(60)]
    true = np.mean(
        [accuracies(products, LABELS, split, 0, range(3), 1) for split in splits], axis=0
    )
    assert true == pytest.approx([1, 1, 0.5], abs=0.03)
    shuffled = [
        accuracies(products, rng.permutation(LABELS), split, 0, range(3), 1) for split in splits
    ]
    assert np.mean(shuffled, axis=0) == pytest.approx([0.5] * 3, abs=0.04)


def test_silent_units_give_exactly_chance():
    split = draw_split(60, 40, 4, np.random.default_rng(0))
    assert accuracies(on_demand(np.zeros((2, 120, 5))), LABELS, split, 0, [0, 1], 1).tolist() == [
        0.5,
        0.5,
    ]


def test_flat_units_are_the_silent_ones_and_those_alike_for_all_classes():
    values = np.zeros((3, 20, 3), np.float32)
    values[:, :, 1] = np.arange(20)
    values[1, :10, 2] = 1
    found = activity(values.reshape(60, 3), np.arange(60).reshape(3, 20), 0.9)
    assert found.flat.tolist() == [True, True, False]
    assert found.share == pytest.approx([0, 19 / 20, 1 / 6])
