"""How many units would be selective by chance, and how many survive false-discovery control."""

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices, Mask, Responses
from invarlab_analysis.stats.chance_screen import candidates
from invarlab_analysis.stats.selectivity import selective_units


def draw_permutations(
    n_classes: int, n: int, count: int, rng: np.random.Generator, together: int = 1
) -> Indices:
    """(count, C, n): places in the flattened (C, n) rows, dealt out to the classes anew.

    Runs of `together` places are the repeats of one identity, and move as one.
    """
    identities = np.tile(np.arange(n_classes * n // together), (count, 1))
    places = rng.permuted(identities, axis=1)[..., None] * together + np.arange(together)
    return np.asarray(places.reshape(count, n_classes, n))


def chance_counts(
    responses: Responses,
    intact: Indices,
    scrambled: Indices | None,
    permutations: Indices,
    alpha: float,
) -> Indices:
    """(permutations, C): what `selective_units` finds per class once identities are permuted.

    A twin goes with its original. Give every block of units the same permutations, and add up.
    """
    counts = np.zeros(permutations.shape[:2], np.int64)
    possible = candidates(responses, intact, permutations, alpha)
    for place in np.flatnonzero(possible.any(axis=0)):
        order = permutations[place]
        rows = intact.ravel()[order]
        twins = None if scrambled is None else scrambled.ravel()[order]
        block = responses.take(np.flatnonzero(possible[:, place]), axis=1)
        found = selective_units(block, rows, twins, alpha)
        counts[place] = np.bincount(found.preferred, minlength=len(intact))
    return counts


def chance_p(observed: Indices | int, by_chance: Indices) -> Floats:
    """The permutation p of a count, from (permutations, ...) counts by chance."""
    return np.asarray((1 + (by_chance >= observed).sum(axis=0)) / (1 + len(by_chance)))


def discoveries(p: Floats, n_units: int, rate: float) -> Mask:
    """Which of these p survive Benjamini-Hochberg control at `rate`, in a layer of `n_units`.

    No p above the rate can, so `p` need only be that of `selective_units` with alpha = rate, joined
    over the layer. Its tests are two-sided, which pays for having picked the best class: the worst
    case is two classes that tie for first, and either of them may win.
    """
    ordered = np.sort(p)
    passing = ordered[ordered <= rate * np.arange(1, len(p) + 1) / n_units]
    return p <= (passing[-1] if len(passing) else -1)
