"""`detection` from recorded neurons, on trials that neither chose nor classified them."""

from collections.abc import Callable, Mapping

import numpy as np

from invarlab_analysis.neurons.population import Population
from invarlab_analysis.neurons.samples import Samples, at_levels, pooled
from invarlab_analysis.neurons.settings import NeuronSettings
from invarlab_analysis.stats.arrays import Indices, Mask
from invarlab_analysis.stats.detection import Split, accuracies, activity, products_of
from invarlab_analysis.stats.unit_types import UnitTypes
from invarlab_analysis.tables import Tables


def measure_detection(
    tables: Tables,
    population: Population,
    samples: Samples,
    selective: Mapping[str, Indices],
    types: Mapping[str, UnitTypes],
    settings: NeuronSettings,
    keep_going: Callable[[], None],
) -> None:
    found = activity(population.values, pooled(samples.choosing), settings.detection.flat_p)
    chosen = np.concatenate(list(selective.values()))
    unselective = found.unselective(chosen, settings.detection.responsive_share)
    width = _width(population, settings)
    for target in population.targets:
        units, kinds = selective[target], types[target]
        pools = {
            "invariant": units[kinds.type == "invariant"],
            "specific_center": units[kinds.preferred == population.reference],
            "specific_all": units[kinds.type == "specific"],
            "responsive_unselective": unselective,
            "non_selective": np.flatnonzero(found.flat),
            "all": np.arange(len(found.flat)),
        }
        # A recording has few neurons, so one empty group does not rule out the others.
        sizes = [len(pools[name]) for name in ("invariant", "specific_center")]
        size = min(filter(None, sizes), default=len(pools["specific_all"]))
        # All groups meet the same trials, so that they differ in their neurons alone.
        rng, place = settings.rng("detection_splits", target), population.classes.index(target)
        tasks = [
            _draw_task(samples, place, population.reference, settings, rng)
            for _ in range(settings.detection.repeats)
        ]
        for name, pool in pools.items():
            keep_going()
            n = len(pool) if name == "all" else size
            rng, scores = settings.rng("detection_units", target, name), []
            for rows, labels, split in tasks if 0 < n <= len(pool) else ():
                drawn = np.sort(rng.choice(pool, n, replace=False))
                products, c = (
                    products_of(population.values[np.ix_(rows, drawn)]),
                    settings.detection.c,
                )
                varied = accuracies(products, labels, split, 1, [1], c)
                scores.append([*varied, *accuracies(products, labels, split, 0, [0, 1], c)])
            columns = {
                "units": name,
                "train_range": [width, 0.0, 0.0],
                "test_range": [width, 0.0, width],
                "accuracy": np.mean(scores, axis=0) if scores else None,
                "n_units": n,
                "note": None if scores else "too few units" if n else "no classified units",
            }
            tables.add("detection", population.row(target, columns))


def _width(population: Population, settings: NeuronSettings) -> float:
    """Of all levels: in their unit or in octaves, or their number if any is a word."""
    if any(isinstance(level, str) for level in population.levels):
        return float(len(population.levels))
    levels = np.array(population.levels, float)
    return float(np.ptp(np.log2(levels) if settings.logarithmic else levels))


def _draw_task(
    samples: Samples, place: int, reference: int, settings: NeuronSettings, rng: np.random.Generator
) -> tuple[Indices, Mask, Split]:
    """Trials at the reference and as many at varied levels; which show the target; their sides."""
    train, test = samples.training, samples.testing
    if samples.split != "identity" and train.shape[1] > 1:
        tested, *trained = rng.permutation(train.shape[1])
        train, test = train[:, trained], test[:, [tested]]
    parts, labels, sizes = [], [], settings.detection
    for side, most in ((train, sizes.train), (test, sizes.identities - sizes.train)):
        rows = at_levels(side)
        n_levels, n = rows.shape[1], min(rows.shape[2], most)
        # The target and the others are shown at the same levels, which then give no clue.
        levels = np.resize(rng.permutation(n_levels), n)
        for group in (rows[place], np.hstack(list(np.delete(rows, place, axis=0)))):
            drawn = rng.choice(group.shape[1], n, replace=False)
            parts.append([group[reference, drawn], group[levels, drawn]])
        labels.append(np.arange(2 * n) < n)
    places = np.arange(len(labels[0]) + len(labels[1]))
    split = Split(places[: len(labels[0])], places[len(labels[0]) :])
    return np.hstack(parts).ravel(), np.concatenate(labels), split
