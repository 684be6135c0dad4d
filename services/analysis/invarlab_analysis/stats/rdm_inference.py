"""Intervals and tests for RDM scores, over subjects, stimuli or both."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from invarlab_analysis.stats.arrays import Floats, Indices, mean_of_defined, ratio

SPLITS = 20
MIN_STIMULI = 5
_MIN_HALF = 4
_NO_SPREAD = 1e-12


@dataclass(frozen=True, eq=False)
class Samples:
    counts: Indices
    """(samples, stimuli): the stimuli as they are, bootstrap draws, then pairs of halves."""
    n_draws: int

    @classmethod
    def draw(cls, n: int, n_draws: int, rng: np.random.Generator) -> Self:
        n_draws *= n >= MIN_STIMULI
        draws = rng.multinomial(n, np.full(n, 1 / n), n_draws)
        splits = SPLITS if n_draws and n >= 2 * _MIN_HALF else 0
        first = rng.permuted(np.tile(np.arange(n) % 2, (splits, 1)), axis=1)
        halves = np.stack([first, 1 - first], axis=1).reshape(-1, n)
        return cls(np.vstack([np.ones((1, n), np.int64), draws, halves]), n_draws)

    @property
    def draws(self) -> slice:
        return slice(1, 1 + self.n_draws)

    @property
    def halves(self) -> slice:
        return slice(1 + self.n_draws, None)


@dataclass(frozen=True, eq=False)
class MeanScores:
    """Means over subjects. `se` is NaN where there is nothing to generalise over."""

    mean: Floats
    se: Floats
    dof: Floats

    def interval(self) -> tuple[Floats, Floats]:
        margin = stats.t.ppf(0.975, self.dof) * self.se
        return np.maximum(self.mean - margin, -1), np.minimum(self.mean + margin, 1)

    def p_above_zero(self) -> Floats:
        """One-sided; NaN for a score that does not vary."""
        spread = np.where(self.se > _NO_SPREAD, self.se, np.nan)
        return np.asarray(stats.t.sf(self.mean / spread, self.dof))


def mean_scores(scores: Floats, samples: Samples, over_subjects: bool) -> MeanScores:
    """Of (samples, models, subjects), by the two-factor bootstrap of Schütt et al. (2023).

    Drawing both factors counts their interaction three times, so it is taken out again. What
    drawing subjects would give is known exactly, so only stimuli are drawn.
    """
    n = samples.counts.shape[1]
    subjects = np.isfinite(scores[0]).sum(axis=-1)
    several = over_subjects & (subjects > 1)
    variance = np.where(several, ratio(_variance(scores[0]), subjects.astype(float)), 0)
    dof = np.where(several, subjects - 1, np.inf)
    if samples.n_draws:
        # Centred, so that a subject who has no score in some draw does not shift its mean.
        drawn, mean = scores[samples.draws], mean_of_defined(scores[0])
        of_stimuli = _variance(mean_of_defined(drawn - scores[0] + mean[:, None]).T) * n / (n - 1)
        of_both = ratio(mean_of_defined(_variance(drawn).T), subjects.astype(float))
        interaction = np.where(several, np.nan_to_num(of_both - variance) * n / (n - 1), 0)
        overlap = np.clip(interaction, 0, np.minimum(variance, of_stimuli))
        variance, dof = variance + of_stimuli - overlap, np.minimum(dof, n - 1)
    known = np.isfinite(dof) & (subjects > 0)
    se, dof = np.where(known, [np.sqrt(variance), dof], np.nan)
    return MeanScores(mean_of_defined(scores[0]), se, dof)


def _variance(values: Floats) -> Floats:
    """Unbiased, of the defined values along the last axis."""
    squares = np.nansum(np.square(values - mean_of_defined(values)[..., None]), axis=-1)
    return ratio(squares, np.maximum(np.isfinite(values).sum(axis=-1) - 1.0, 0))


def held_out_score(whole: Floats, halves: Floats, over_subjects: bool) -> float:
    """What the best layer scores on data that had no part in choosing it, or NaN.

    From (layers, subjects) and (halves, layers, subjects) scores. The layer is chosen on the other
    subjects and one half of the stimuli, and scored on this subject and the other half.
    """
    by_subject = over_subjects and np.isfinite(whole).any(axis=0).sum() > 1
    if not (by_subject or len(halves)):
        return np.nan
    choosing = scoring = whole[None]
    if len(halves):
        # Some comparisons rise as stimuli get fewer, so halves are put on the scale of the whole.
        choosing = halves + whole - mean_of_defined(np.moveaxis(halves, 0, -1))
        scoring = choosing[np.arange(len(halves)) ^ 1]
    own, present = np.nan_to_num(choosing), np.isfinite(choosing).astype(float)
    merit = ratio(
        own.sum(axis=-1, keepdims=True) - by_subject * own,
        present.sum(axis=-1, keepdims=True) - by_subject * present,
    )
    chosen = np.nan_to_num(merit, nan=-np.inf).argmax(axis=1, keepdims=True)
    held_out = np.take_along_axis(np.where(np.isnan(merit), np.nan, scoring), chosen, axis=1)
    return float(mean_of_defined(mean_of_defined(held_out[:, 0].T)))
