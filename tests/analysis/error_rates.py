"""Prints the error rates in docs/statistics.md: `python -m tests.analysis.error_rates`."""

import numpy as np

from invarlab_analysis.stats.chance import chance_counts, chance_p, discoveries, draw_permutations
from invarlab_analysis.stats.decoding import decode
from invarlab_analysis.stats.decoding_plan import plan_decoding
from invarlab_analysis.stats.equivalence import equivalence
from invarlab_analysis.stats.replication import replication
from invarlab_analysis.stats.selectivity import selective_units
from tests.analysis.test_unit_checks import laid_out

rng = np.random.default_rng(0)


def noise(kind, *shape):
    """Of mean 0 and s.d. 1. A rectified unit is silent for half of the images."""
    values = rng.standard_normal(shape, np.float32)
    return values if kind == "normal" else (np.maximum(values, 0) - 0.39894) / 0.58382


def held_out(kind):
    values = noise(kind, 3, 50, 20_000)
    values[2] -= 3
    responses, rows = laid_out(values)
    return replication(responses, rows[0], rows[1:], 0.05).passes.mean()


def largest_p(kind, tied):
    values = noise(kind, 2, 9, 50, 20_000)
    values[0, :tied] += 3
    responses, rows = laid_out(values)
    return len(selective_units(responses, *rows, 0.05).unit) / 20_000


def false_share(kind):
    values = noise(kind, 2, 3, 50, 20_000)
    values[0, :2] += 3
    values[0, 0, :, :2000] += 1
    responses, rows = laid_out(values)
    units = selective_units(responses, *rows, 0.05)
    found = units.unit[discoveries(units.p, 20_000, 0.05)]
    return (found >= 2000).mean(), (found < 2000).sum() / 2000


def permutation(kind):
    hits = []
    for _ in range(1000):
        responses, rows = laid_out(noise(kind, 2, 20, 300) + noise(kind, 2, 20, 1))
        by_chance = chance_counts(responses, rows, None, draw_permutations(2, 20, 19, rng), 0.2)
        found = selective_units(responses, rows, rows[::-1], 0.2)
        hits.append(chance_p((found.preferred == 0).sum(), by_chance[:, 0]) <= 0.05)
    return np.mean(hits)


def equivalent(kind, means, sd, n=50):
    own = (noise(kind, n, 10_000) + noise(kind, len(means), n, 10_000)) / np.sqrt(2)
    own = np.array(means)[:, None, None] + sd * own
    responses, rows = laid_out(np.r_[own, sd * noise(kind, 8, n, 10_000)])
    return equivalence(responses, rows[:-8], rows[-8:].ravel(), 0.5, 0.05).equivalent.mean()


def misses(kind, n_identities, n_repeats, n_classes):
    identity, level, _ = np.indices((n_identities, 2, n_repeats)).reshape(3, -1)
    plan, missed = plan_decoding(identity, level, identity % n_classes), []
    for _ in range(1000):
        patterns = noise(kind, len(level), 100).astype(float)
        if plan.decoded == "class":
            patterns += 3 * noise(kind, n_identities, 100)[identity]
        else:
            patterns += noise(kind, 2, n_identities, 100)[level, identity]
        cells = decode(patterns @ patterns.T, plan).cells
        missed.append(not cells.low[0, 1] <= 1 / n_classes <= cells.high[0, 1])
    return np.mean(missed)


CASES = {
    "held-out test, one rival tied": held_out,
    "largest p, 2 of 9 classes tied": lambda kind: largest_p(kind, 2),
    "largest p, 3 of 9": lambda kind: largest_p(kind, 3),
    "largest p, 9 of 9": lambda kind: largest_p(kind, 9),
    "false discoveries; power": false_share,
    "permutation p": permutation,
    "equivalence at the margin, 2 levels": lambda kind: equivalent(kind, [1.25, 0.75], 0.3),
    "the same, 10 identities": lambda kind: equivalent(kind, [1.25, 0.75], 0.3, 10),
    "the same, 5 levels": lambda kind: equivalent(kind, [1.25, 1, 1, 1, 0.75], 0.3),
    "equivalence, no preference": lambda kind: equivalent(kind, [0] * 5, 1),
    **{
        f"equivalence, flat, preference {size} s.d.": lambda kind, size=size: equivalent(
            kind, [size] * 5, 1
        )
        for size in (0.5, 1, 2)
    },
    "decoding, by identity": lambda kind: misses(kind, 40, 1, 2),
    "decoding, by repeat": lambda kind: misses(kind, 7, 19, 7),
    "decoding, templates": lambda kind: misses(kind, 8, 1, 8),
}

if __name__ == "__main__":
    for name, case in CASES.items():
        print(name, *(np.round(case(kind), 4) for kind in ("normal", "rectified")), sep="\t")
