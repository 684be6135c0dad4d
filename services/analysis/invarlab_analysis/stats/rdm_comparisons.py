"""How alike RDMs are, in many samples of the stimuli at once.

A sample is a count for each stimulus. The cell of stimuli i and j then weighs count i × count j, so
no RDM is rebuilt or sorted again, and no stimulus meets its own copy.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, ratio
from invarlab_analysis.stats.rdm_embeddings import Embedding, Sample, centred, ranked, whitened
from invarlab_analysis.stats.rdm_kendall import kendall_tau_a
from invarlab_analysis.stats.rdms import MIN_PAIRS, varies

BLOCK_VALUES = 1 << 24


def compare_rdms(
    comparison: str,
    first: Floats,
    second: Floats,
    counts: Indices,
    wanted: Mask | None = None,
    keep_going: Callable[[], None] = lambda: None,
) -> Floats:
    """(samples, a, b) scores from (a, cells) and (b, cells) RDMs and (samples, stimuli) counts.

    Each score leaves out the cells that either of its RDMs lacks. It is NaN if what is left is
    too little or constant, and may be if (a, b) `wanted` does not ask for it.
    """
    scores = np.full((len(counts), len(first), len(second)), np.nan)
    wanted = np.ones(scores.shape[1:], bool) if wanted is None else wanted
    pairs = np.array(np.triu_indices(counts.shape[1], 1))
    column_groups = list(_alike_in_missing_cells(second))
    for rows in _alike_in_missing_cells(first):
        for columns in column_groups:
            cells = np.flatnonzero(~np.isnan(first[rows[0]] + second[columns[0]]))
            if len(cells) < MIN_PAIRS or not wanted[np.ix_(rows, columns)].any():
                continue
            both = np.array([*(first[at] for at in rows), *(second[at] for at in columns)])
            both = both if len(cells) == both.shape[1] else both.take(cells, axis=1)
            usable = varies(both)
            block = np.ix_(rows[usable[: len(rows)]], columns[usable[len(rows) :]])
            if wanted[block].any():
                both = both if usable.all() else both[usable]
                scores[:, block[0], block[1]] = _COMPARISONS[comparison](
                    both, wanted[block], pairs[:, cells], counts, keep_going
                )
    return np.asarray(np.clip(scores, -1, 1, out=scores))


def _alike_in_missing_cells(rdms: Floats) -> Iterator[Indices]:
    groups: dict[bytes, list[int]] = {}
    for place, rdm in enumerate(rdms):
        groups.setdefault(np.packbits(np.isnan(rdm)).tobytes(), []).append(place)
    size = max(BLOCK_VALUES // max(rdms.shape[1], 1), 1)
    for places in groups.values():
        yield from (np.array(places[at : at + size]) for at in range(0, len(places), size))


def _cosines(
    prepare: Callable[[Floats, Indices], Embedding],
    rdms: Floats,
    wanted: Mask,
    pairs: Indices,
    counts: Indices,
    keep_going: Callable[[], None],
) -> Floats:
    embed, split = prepare(rdms, pairs), len(wanted)
    scores = np.full((len(counts), *wanted.shape), np.nan)
    for place, drawn in enumerate(counts):
        keep_going()
        weights = drawn[pairs[0]] * drawn[pairs[1]]
        kept = np.flatnonzero(weights > 0)
        if len(kept) >= MIN_PAIRS:
            vectors = embed(Sample(drawn, kept, weights[kept]))
            lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
            products = vectors[:split] @ vectors[split:].T
            scores[place] = ratio(products, lengths[:split, None] * lengths[split:])
    return scores


_COMPARISONS: dict[str, Callable[[Floats, Mask, Indices, Indices, Callable[[], None]], Floats]] = {
    "pearson": partial(_cosines, centred),
    "spearman": partial(_cosines, ranked),
    "kendall_tau_a": kendall_tau_a,
    "whitened_cosine": partial(_cosines, whitened),
    # Linear CKA is the whitened cosine of squared Euclidean distances.
    "cka": partial(_cosines, whitened),
}
