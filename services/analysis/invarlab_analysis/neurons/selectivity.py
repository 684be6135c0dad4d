"""`selectivity` of recorded neurons, with the counts by chance and on held-out trials."""

from typing import Any

import numpy as np

from invarlab_analysis.neurons.population import Population
from invarlab_analysis.neurons.samples import Samples, can_reach, pooled
from invarlab_analysis.neurons.settings import NeuronSettings
from invarlab_analysis.stats.arrays import Indices, Responses
from invarlab_analysis.stats.blocks import picked
from invarlab_analysis.stats.chance import chance_counts, chance_p, discoveries, draw_permutations
from invarlab_analysis.stats.replication import replication
from invarlab_analysis.stats.selectivity import SelectiveUnits, selective_units
from invarlab_analysis.studies.unit_rows import held_out_columns
from invarlab_analysis.tables import Tables
from invarlab_core.errors import InputError


def measure_selectivity(
    tables: Tables, population: Population, samples: Samples, settings: NeuronSettings
) -> dict[str, Indices]:
    """Gives each class's neurons."""
    values, rows, alpha = population.values, pooled(samples.choosing), settings.selectivity.alpha
    if not can_reach(rows.shape[1], alpha, "two-sided"):
        raise InputError(
            f"{population.owner} has {rows.shape[1]} trials of each class to choose neurons with, "
            f"which cannot give p < {alpha:g} in a rank-sum test. Give more trials, or raise "
            "`selectivity.alpha`.",
            "selectivity.alpha",
        )
    found = selective_units(values, rows, None, alpha)
    by_chance = chance_counts(values, rows, None, _permutations(samples.choosing, settings), alpha)
    discovered = _discovered(values, samples, settings.selectivity.false_discovery_rate)
    held_out, held_rows = samples.cases(values, samples.held_out, by_level=False)
    testable = can_reach(held_rows.shape[1], settings.selectivity.held_out_alpha, "greater")
    selective = {}
    for place, name in enumerate(population.classes):
        units = picked(found, found.preferred == place)
        selective[name] = units.unit
        again = replication(
            held_out.take(units.unit, axis=1),
            held_rows[place],
            np.delete(held_rows, place, axis=0),
            settings.selectivity.held_out_alpha,
        )
        permuted = by_chance[:, place]
        counts = {"n_units": len(units.unit), "n_layer_units": values.shape[1]}
        tables.add("selective_counts", population.row(name, counts))
        checks = {
            "n_units": len(units.unit),
            "n_by_chance": permuted.mean() if len(permuted) else None,
            "chance_p": chance_p(len(units.unit), permuted) if len(permuted) else None,
            "n_fdr": None if discovered is None else (discovered == place).sum(),
            **held_out_columns(again),
        }
        if not testable:
            checks["held_out_share"] = None
        tables.add("selectivity_checks", population.row(name, checks))
        if name in population.targets:
            columns = _unit_columns(population, units)
            tables.add("selective_units", population.row(name, columns))
            tables.add("held_out_units", population.row(name, {"unit": units.unit, **vars(again)}))
    return selective


def _permutations(rows: Indices, settings: NeuronSettings) -> Indices:
    """Whole identities change class; where each is a class, trials do, within their level."""
    n_classes, n_identities, n_levels, n_repeats = rows.shape
    count, rng, each = (
        settings.selectivity.permutations,
        settings.rng("permutations"),
        n_levels * n_repeats,
    )
    if n_identities > 1:
        return draw_permutations(n_classes, n_identities * each, count, rng, together=each)
    places = np.arange(rows.size).reshape(n_classes, n_levels, n_repeats).swapaxes(0, 1)
    drawn = [level.ravel()[draw_permutations(n_classes, n_repeats, count, rng)] for level in places]
    return np.concatenate(drawn, axis=2)


def _discovered(values: Responses, samples: Samples, rate: float) -> Indices | None:
    """The classes of the neurons that survive false-discovery control, if any could."""
    cases, rows = samples.cases(values, samples.choosing, by_level=False)
    if not can_reach(rows.shape[1], rate, "two-sided"):
        return None
    found = selective_units(cases, rows, None, rate)
    return found.preferred[discoveries(found.p, values.shape[1], rate)]


def _unit_columns(population: Population, units: SelectiveUnits) -> dict[str, Any]:
    return {
        "unit": units.unit,
        "channel_name": np.array(population.channels, object)[units.unit],
        "p": units.p,
        "mean_response": units.mean,
        "best_other": np.array(population.classes, object)[units.best_other],
        "selectivity_index": units.index,
        "pooled_selectivity_index": units.pooled_index,
    }
