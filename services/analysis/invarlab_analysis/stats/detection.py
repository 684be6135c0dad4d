"""Telling a target from other objects with a linear SVM (Cheon, Baek & Paik 2022)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.svm import SVC

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, Responses
from invarlab_analysis.stats.cores import ONE_CORE, Cores
from invarlab_analysis.stats.groups import moments, samples
from invarlab_analysis.stats.rank_sum import rank_sum

# For a block in double precision. Its products, with the usual seven ranges, come on top.
_WORKING_BYTES = 100_000_000
# The inner products of some images with some others.
Products = Callable[[Indices, Indices], Floats]


@dataclass(frozen=True)
class Split:
    """Places among 2n images, of which the first n show the target."""

    train: Indices
    test: Indices


@dataclass(frozen=True)
class Activity:
    """One entry per unit."""

    flat: Mask
    """Silent, or alike for its best and its worst class."""
    share: Floats
    """Of the images, those that move it from its resting value, where it has one."""

    def unselective(self, selective: Indices, least_share: float) -> Indices:
        """The units that respond, are not flat, and are none of `selective`."""
        return np.setdiff1d(np.flatnonzero(~self.flat & (self.share >= least_share)), selective)


def draw_split(n: int, n_train: int, n_twins: int, rng: np.random.Generator) -> Split:
    """n_train targets and as many others to train on, and the rest to test.

    The first n_twins others are the first targets scrambled, so each such pair stays on one side.
    """
    others = rng.permutation(n) < n_train
    targets = others.copy()
    targets[n_twins:] = rng.permutation(others[n_twins:])
    in_training = np.concatenate([targets, others])
    return Split(np.flatnonzero(in_training), np.flatnonzero(~in_training))


def products_of(responses: Responses) -> Products:
    """Made on demand, from (images, a few units): a split needs few of them."""
    centred = _centred(responses)
    return lambda rows, columns: centred[rows] @ centred[columns].T


def summed_products(
    blocks: Iterable[NDArray[Any]], trained: Indices, cores: Cores = ONE_CORE
) -> Products:
    """Made once, from blocks (images, some units), of all images with the rising `trained`."""

    def of_block(block: NDArray[Any]) -> Floats:
        centred = _centred(block)
        return centred @ centred[trained].T

    total = reduce(iadd, cores.map(of_block, blocks, _WORKING_BYTES + 32 * len(trained) ** 2))
    return lambda rows, columns: total[np.ix_(rows, trained.searchsorted(columns))]


def _centred(responses: NDArray[Any]) -> Floats:
    """A linear SVM is blind to each unit's mean, which would otherwise swamp the products."""
    return np.asarray(responses - responses.mean(axis=0, dtype=float))


def accuracies(
    products: Products,
    labels: Mask,
    split: Split,
    train_level: int,
    test_levels: Sequence[int],
    c: float,
) -> Floats:
    """Per test level, the accuracy after training at one level.

    The images are numbered level by level, and `labels` are those of one level.
    """
    train = train_level * len(labels) + split.train
    tests = len(labels) * np.array(test_levels)[:, None] + split.test
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svm = SVC(C=c, kernel="precomputed").fit(products(train, train), labels[split.train])
        guesses = svm.predict(products(tests.ravel(), train)).reshape(tests.shape)
    return np.asarray((guesses == labels[split.test]).mean(axis=1))


def activity(responses: Responses, rows: Indices, flat_p: float) -> Activity:
    """From responses (images, units), with rows (classes, n)."""
    means, units = moments(responses, rows).mean, np.arange(responses.shape[1])
    best, worst = (
        samples(responses, rows, pick(means, axis=0), units) for pick in (np.argmax, np.argmin)
    )
    shown = responses[rows.ravel()]
    # A rectified unit rests at its lowest response; after a negative gain, at its highest.
    resting = np.maximum(*((shown == end(shown, axis=0)).sum(axis=0) for end in (np.min, np.max)))
    share = 1 - np.where(resting > 1, resting, 0) / len(shown)
    return Activity(rank_sum(best, worst, "two-sided") > flat_p, share)
