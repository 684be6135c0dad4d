"""How alike RDMs are, in many samples of the stimuli at once.

A sample is a count for each stimulus. The cell of stimuli i and j then weighs count i × count j, so
no RDM is rebuilt or sorted again, and no stimulus meets its own copy.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, ratio
from invarlab_analysis.stats.cores import ONE_CORE, Cores
from invarlab_analysis.stats.rdm_kendall import kendall_tau_a
from invarlab_analysis.stats.rdm_moments import pearson, whitened_cosine
from invarlab_analysis.stats.rdm_spearman import spearman
from invarlab_analysis.stats.rdms import MIN_PAIRS, varies

BLOCK_VALUES = 1 << 24
CKA = "cka"
Rdms = Sequence[Floats] | Floats


@dataclass(frozen=True)
class Comparison:
    name: str
    """As it stands in a sentence."""
    scores: Callable[[Sequence[Floats], Mask, Indices, Indices, Cores], Floats]
    """(samples, a, b) for the first a of a + b RDMs against the others. It is also given the (a, b)
    scores that are wanted, the (2, cells) stimuli of each cell, and the samples' counts."""
    scaled: Callable[[Floats], Floats]
    """Puts (subjects, cells) on the scale on which they are averaged."""
    is_signed: bool = True
    """Unrelated RDMs score 0."""


def _z_scores(rdms: Floats) -> Floats:
    return _unit_length(rdms - np.nanmean(rdms, axis=1, keepdims=True))


def _unit_length(rdms: Floats) -> Floats:
    return ratio(rdms, np.sqrt(np.nanmean(np.square(rdms), axis=1, keepdims=True)))


def _ranks(rdms: Floats) -> Floats:
    """Stretched to one range where cells are missing, and otherwise exact, so that sums tie."""
    ranks, known = rdms.copy(), ~np.isnan(rdms)
    most = known.sum(axis=1).max()
    for rdm, cells in zip(ranks, known, strict=True):
        # SciPy's rankdata sorts stably, which takes several times as long.
        _, runs, sizes = np.unique(rdm[cells], return_inverse=True, return_counts=True)
        rdm[cells] = (np.cumsum(sizes) - (sizes + len(runs)) / 2)[runs] * (most / len(runs))
    return ranks


COMPARISONS = {
    "pearson": Comparison("Pearson's r", pearson, _z_scores),
    "spearman": Comparison("Spearman's rho", spearman, _ranks),
    "kendall_tau_a": Comparison("Kendall's tau-a", kendall_tau_a, _ranks),
    "whitened_cosine": Comparison("whitened cosine", whitened_cosine, _unit_length, False),
    # Linear CKA is the whitened cosine of squared Euclidean distances.
    CKA: Comparison("linear CKA", whitened_cosine, _unit_length, False),
}


def compare_rdms(
    comparison: str,
    first: Rdms,
    second: Rdms,
    counts: Indices,
    wanted: Mask | None = None,
    cores: Cores = ONE_CORE,
) -> Floats:
    """(samples, a, b) scores from (a, cells) and (b, cells) RDMs and (samples, stimuli) counts.

    Each score leaves out the cells that either of its RDMs lacks. It is NaN if what is left is
    too little or constant, and may be if (a, b) `wanted` does not ask for it.
    """
    scores = np.full((len(counts), len(first), len(second)), np.nan)
    wanted = np.ones(scores.shape[1:], bool) if wanted is None else wanted
    all_pairs = np.array(np.triu_indices(counts.shape[1], 1))
    column_groups = list(_alike_in_missing_cells(second))
    for rows in _alike_in_missing_cells(first):
        for columns in column_groups:
            known = ~(np.isnan(first[rows[0]]) | np.isnan(second[columns[0]]))
            if known.sum() < MIN_PAIRS or not wanted[np.ix_(rows, columns)].any():
                continue
            both, pairs = [*(first[at] for at in rows), *(second[at] for at in columns)], all_pairs
            if not known.all():
                both, pairs = [rdm[known] for rdm in both], pairs.compress(known, axis=1)
            usable = np.array(list(map(varies, both)))
            block = np.ix_(rows[usable[: len(rows)]], columns[usable[len(rows) :]])
            if wanted[block].any():
                scores[:, block[0], block[1]] = COMPARISONS[comparison].scores(
                    list(compress(both, usable)), wanted[block], pairs, counts, cores
                )
    return np.asarray(np.clip(scores, -1, 1, out=scores))


def _alike_in_missing_cells(rdms: Rdms) -> Iterator[Indices]:
    groups: dict[bytes, list[int]] = {}
    for place, rdm in enumerate(rdms):
        groups.setdefault(np.packbits(np.isnan(rdm)).tobytes(), []).append(place)
    size = rdms_in_a_block(len(rdms[0]))
    for places in groups.values():
        yield from (np.array(places[at : at + size]) for at in range(0, len(places), size))


def rdms_in_a_block(values_each: int) -> int:
    """How many to hold at once, so that memory does not grow with their number."""
    return max(BLOCK_VALUES // max(values_each, 1), 1)
