"""Runs the analyses on each region and subject."""

from collections.abc import Callable, Sequence

from natsort import natsorted

from invarlab_analysis.neurons.detection import measure_detection
from invarlab_analysis.neurons.population import Population
from invarlab_analysis.neurons.report import sections
from invarlab_analysis.neurons.samples import Samples
from invarlab_analysis.neurons.selectivity import measure_selectivity
from invarlab_analysis.neurons.settings import NeuronSettings
from invarlab_analysis.neurons.unit_types import measure_types
from invarlab_analysis.recordings.joining import combine
from invarlab_analysis.recordings.recording import Recording
from invarlab_analysis.report.sections import Section
from invarlab_analysis.stats.channels import normalised
from invarlab_analysis.stats.decoding import decode_patterns
from invarlab_analysis.stats.decoding_plan import plan_decoding
from invarlab_analysis.tables import Tables
from invarlab_core.errors import InputError

_PARTS = ("choosing", "classifying", "testing")


def measure_neurons(
    settings: NeuronSettings,
    recordings: Sequence[Recording],
    keep_going: Callable[[], None],
) -> tuple[Tables, list[Section]]:
    tables, wanted = Tables(), set(settings.analyses)
    made_up = {part.region for each in recordings if each.simulated for part in each.parts}
    levels: dict[str | float, None] = {}
    for part in natsorted(combine(recordings), key=lambda part: (part.region, part.subject or "")):
        keep_going()
        population = Population.of(part, part.region in made_up, settings)
        levels |= dict.fromkeys(population.levels)
        if len(population.levels) < 2 and wanted - {"selectivity"}:
            raise InputError(
                f"{population.owner} needs two levels or more, in a `level` column. Without them, "
                "set `analyses` to `selectivity` alone.",
                "analyses",
            )
        if wanted - {"decoding"}:
            _measure_units(tables, population, settings, keep_going)
        if "decoding" in wanted:
            _decode(tables, population)
    return tables, list(sections(tables, settings, list(levels)))


def _measure_units(
    tables: Tables, population: Population, settings: NeuronSettings, keep_going: Callable[[], None]
) -> None:
    samples = Samples.of(population, settings)
    design = {
        "n_channels": len(population.channels),
        "n_classes": len(population.classes),
        "reference": population.levels[population.reference] if population.levels else None,
        "split": samples.split,
        "n_identities_choosing": samples.choosing.shape[1],
        "n_trials": len(population.trials),
        **{f"n_{name}": getattr(samples, name).size for name in _PARTS},
    }
    tables.add("recorded", population.row(None, design))
    selective = measure_selectivity(tables, population, samples, settings)
    if {"unit_types", "detection"} & set(settings.analyses):
        types = measure_types(tables, population, samples, selective, settings)
        if "detection" in settings.analyses:
            measure_detection(tables, population, samples, selective, types, settings, keep_going)


def _decode(tables: Tables, population: Population) -> None:
    trials = population.trials
    runs = trials["run"] if trials["run"].any() else None
    plan = plan_decoding(trials["identity"], trials["level"].to_numpy(), trials["class"], runs)
    found = decode_patterns(normalised(population.values.astype(float), "zscore"), plan)
    cells = found.cell_columns(population.levels)
    # The unit study's tables call an interval's ends so.
    cells = {name.replace("accuracy_", "ci_"): column for name, column in cells.items()}
    tables.add("decoding", population.row(None, {"units": "all"} | cells))
    units = {"units": "all", "n_units": len(population.channels)}
    way = {"decoded": plan.decoded, "split": plan.split}
    tables.add("decoding_summary", population.row(None, units | found.summary_columns() | way))
