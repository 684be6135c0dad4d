"""`unit_types` of recorded neurons, with the equivalence test."""

from collections.abc import Mapping

import numpy as np

from invarlab_analysis.neurons.population import Population
from invarlab_analysis.neurons.samples import Samples, at_levels
from invarlab_analysis.neurons.settings import NeuronSettings
from invarlab_analysis.stats.arrays import Indices
from invarlab_analysis.stats.equivalence import equivalence
from invarlab_analysis.stats.unit_types import UnitTypes, unit_types
from invarlab_analysis.studies.unit_rows import type_rows
from invarlab_analysis.tables import Tables
from invarlab_core.errors import InputError


def measure_types(
    tables: Tables,
    population: Population,
    samples: Samples,
    selective: Mapping[str, Indices],
    settings: NeuronSettings,
) -> dict[str, UnitTypes]:
    """Gives the types of each target's neurons."""
    rows = at_levels(samples.classifying)
    if rows.shape[2] < 2:
        raise InputError(
            f"{population.owner} has too few {samples.split}s to classify neurons on trials that "
            "did not choose them. Give five of every condition, or leave out `unit_types` and "
            "`detection`.",
            "analyses",
        )
    cases, case_rows = samples.cases(population.values, samples.held_out, by_level=True)
    alpha, found = settings.unit_types.alpha, {}
    for target in population.targets:
        place, units = population.classes.index(target), selective[target]
        types = found[target] = unit_types(
            population.values.take(units, axis=1), rows[place], alpha, settings.unit_types.peak
        )
        others = np.hstack(list(np.delete(case_rows, place, axis=0)))
        own, margin = cases.take(units, axis=1), settings.unit_types.margin
        flat = equivalence(own, case_rows[place], others, margin, alpha)
        named = {"unit": units, "channel_name": np.array(population.channels, object)[units]}
        for table, columns in type_rows(named, types, flat, population.levels):
            tables.add(table, population.row(target, columns))
    return found
