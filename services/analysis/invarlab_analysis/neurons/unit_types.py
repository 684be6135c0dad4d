"""`unit_types` of recorded neurons, with the equivalence test."""

from collections.abc import Mapping

import numpy as np

from invarlab_analysis.neurons.population import Population
from invarlab_analysis.neurons.samples import Samples, at_levels
from invarlab_analysis.neurons.settings import NeuronSettings
from invarlab_analysis.stats.arrays import Indices, mean_of_defined, ratio
from invarlab_analysis.stats.equivalence import equivalence
from invarlab_analysis.stats.unit_types import UNIT_TYPES, UnitTypes, unit_types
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
    levels, found = np.array([*population.levels, None], object), {}
    for target in population.targets:
        place, units = population.classes.index(target), selective[target]
        types = found[target] = unit_types(
            population.values.take(units, axis=1), rows[place], settings.types_alpha, settings.peak
        )
        others = np.hstack(list(np.delete(case_rows, place, axis=0)))
        flat = equivalence(
            cases.take(units, axis=1),
            case_rows[place],
            others,
            settings.margin,
            settings.types_alpha,
        )
        counts = {f"n_{name}": (types.type == name).sum() for name in UNIT_TYPES}
        counts["n_equivalent"] = flat.equivalent.sum()
        counts["n_invariant_equivalent"] = flat.equivalent[types.type == "invariant"].sum()
        tables.add("unit_type_counts", population.row(target, counts))
        per_unit = {
            "unit": units,
            "channel_name": np.array(population.channels, object)[units],
            "type": types.type,
            "p": types.p,
            "preferred_level": levels[types.preferred],
            "invariance_index": types.invariance_index,
            "relative_invariance_index": types.relative_invariance_index,
            "equivalent": flat.equivalent,
            "equivalence_p": flat.p,
            "relative_change": flat.change,
        }
        tables.add("unit_types", population.row(target, per_unit))
        _add_tuning(tables, population, target, types)
    return found


def _add_tuning(tables: Tables, population: Population, target: str, types: UnitTypes) -> None:
    relative = ratio(types.means, types.means.max(axis=1, keepdims=True))
    groups = [("invariant", None, types.type == "invariant")] + [
        ("specific", level, types.preferred == at) for at, level in enumerate(population.levels)
    ]
    for name, preferred, members in groups:
        curve = {
            "type": name,
            "preferred_level": preferred,
            "n_units": members.sum(),
            "level": population.levels,
            "relative_response": mean_of_defined(relative[members].T),
        }
        tables.add("type_tuning", population.row(target, curve))
