"""`selectivity`: the units that prefer each class."""

from typing import Any

import numpy as np

from invarlab_analysis.figures.selectivity import class_tuning_figure, counts_figure
from invarlab_analysis.figures.stimuli import gallery
from invarlab_analysis.provenance.materials import values
from invarlab_analysis.report.sections import Grid, Plot, Section, counted, listed, mean_and_sd
from invarlab_analysis.stats.across_networks import rank_sum_test
from invarlab_analysis.stats.arrays import Floats, Indices, Responses, mean_of_defined
from invarlab_analysis.stats.blocks import joined, picked
from invarlab_analysis.stats.chance import chance_counts, chance_p, discoveries, draw_permutations
from invarlab_analysis.stats.selectivity import SelectiveUnits, selective_units
from invarlab_analysis.studies.analyses import replication
from invarlab_analysis.studies.analysis import Analysis, LayerResults, values_of
from invarlab_analysis.studies.network import Chosen, Network
from invarlab_analysis.studies.responses import ResponseMatrix
from invarlab_core.db.schema import Json
from invarlab_core.specs.unit_design import Layer

MAX_EXAMPLES = 10


def run(network: Network) -> None:
    checks: dict[tuple[str, str], dict[str, Any]] = {}
    for layer, matrix in network.layer_responses("selectivity", network.layers.classified).items():
        checks |= _select(network, layer, matrix)
        if layer not in network.layers.studied:
            matrix.close()
    replication.record_checks(network, checks)


def _select(
    network: Network, layer: str, matrix: ResponseMatrix
) -> dict[tuple[str, str], dict[str, Any]]:
    """Record a layer's selective units, and give each class's columns of the checks."""
    design, settings = network.design, network.design.spec.selectivity
    intact, scrambled = replication.class_rows(network, "selectivity")
    count = settings.permutations
    orders = draw_permutations(len(intact), settings.identities, count, network.rng("chance"))
    rate = settings.false_discovery_rate

    def select(at: slice, block: Responses) -> tuple[SelectiveUnits, Chosen, Floats, Indices]:
        lenient = selective_units(block, intact, scrambled, max(settings.alpha, rate), at.start)
        found = picked(lenient, lenient.p < settings.alpha)
        own = block.take(found.unit - at.start, axis=1)
        return (
            lenient,
            _described(found, own, intact),
            replication.on_choosing_identities(network, own, found.preferred),
            chance_counts(block, intact, scrambled, orders, settings.alpha),
        )

    lenient, described, matched, permuted = zip(*matrix.map(select), strict=True)
    found, chosen, checks = joined(lenient), joined(described), {}
    by_chance = np.sum(permuted, axis=0)
    discovered = found.preferred[discoveries(found.p, matrix.n_units, rate)]
    found = picked(found, found.p < settings.alpha)
    for index, name in enumerate(design.classes):
        members = found.preferred == index
        high = np.quantile(by_chance[:, index], 0.95, method="higher") if count else None
        counts = {"n_units": members.sum(), "n_layer_units": matrix.n_units, "n_chance_high": high}
        network.record("selective_counts", layer, name, counts)
        network.selective[layer, name] = picked(chosen, members)
        if name in design.targets:
            _record_units(network, layer, name, picked(found, members))
        checks[layer, name] = {
            "n_units": members.sum(),
            "n_by_chance": by_chance[:, index].mean() if count else None,
            "chance_p": chance_p(int(members.sum()), by_chance[:, index]) if count else None,
            "n_fdr": (discovered == index).sum(),
            "matched_share": mean_of_defined(np.concatenate(matched)[members]),
        }
    return checks


def _described(units: SelectiveUnits, responses: Responses, intact: Indices) -> Chosen:
    shown = responses[intact.ravel()].astype(float)
    return Chosen(units.unit, units.index, shown.mean(axis=0), shown.min(axis=0, initial=0))


def _places(layer: Layer, units: Indices) -> dict[str, Indices | None]:
    """Where units lie, as far as the layer's layout says."""
    names = {
        ("channels_first", 3): ("channel", "row", "column"),
        ("channels_last", 3): ("row", "column", "channel"),
        ("tokens", 2): ("token", "channel"),
        ("flat", 1): ("channel",),
    }.get((layer.layout, len(layer.shape)), ())
    known = dict(zip(names, np.unravel_index(units, layer.shape or (1,)), strict=False))
    return {name: known.get(name) for name in ("channel", "row", "column", "token")}


def _record_units(network: Network, layer: str, target: str, units: SelectiveUnits) -> None:
    names = network.design.classes
    classes = np.array(names + [target] * (not network.design.is_ready_made))
    is_scrambled = np.arange(len(classes)) == len(names)
    per_unit = {
        "unit": units.unit,
        **_places(network.layers.known[layer], units.unit),
        "p": units.p,
        "mean_response": units.mean,
        "best_other": classes[units.best_other],
        "best_other_scrambled": is_scrambled[units.best_other],
        "selectivity_index": units.index,
        "pooled_selectivity_index": units.pooled_index,
    }
    network.record("selective_units", layer, target, per_unit)
    tuning = {"shown": classes, "scrambled": is_scrambled, "mean_z": mean_of_defined(units.z.T)}
    network.record("class_tuning", layer, target, tuning)


def report(results: LayerResults) -> list[Section]:
    design, rows = results.design, results.table("selective_counts")
    counts = results.summarise("n_selective", rows, "n_units")
    per_network = results.table("selective_units").groupby(["class", "seed"], as_index=False)
    indices, pooled = (
        results.summarise(column, per_network[[column]].mean(), column)
        for column in ("selectivity_index", "pooled_selectivity_index")
    )
    ranked = sorted(counts, key=lambda name: -counts[name].mean)
    leaders = [f"{name} ({mean_and_sd(counts[name])})" for name in ranked[:3] if counts[name].mean]
    size = rows["n_layer_units"].iloc[0]
    settings, shown = design.spec.selectivity, ranked[:MAX_EXAMPLES]
    kinds = ["intact"] + ["scrambled"] * (not design.is_ready_made)
    examples = [results.examples("selectivity", shown, kind == "scrambled") for kind in kinds]
    is_target = rows["class"].isin(design.targets)
    of_targets, of_others = (values_of(rows[each], "n_units") for each in (is_target, ~is_target))
    results.estimate("n_selective_of_targets", None, of_targets)
    results.estimate("n_selective_of_others", None, of_others)
    results.test("n_selective_targets_vs_others", None, rank_sum_test(of_targets, of_others))
    calibration = results.load("calibration")
    for measure in () if design.is_ready_made else ("luminance", "contrast", "pixel_correlation"):
        where = {"set": "selectivity", "scrambled": False, "stimulus_seed": results.stimulus_seed}
        results.estimate(measure, None, values_of(calibration, measure, **where))
    twins = "" if design.is_ready_made else " and from its own scrambled images"
    within = design.levels.within
    jitter = f"within {design.axis.span(within)} of " if within else "at "
    section = Section(
        title="Selective units",
        finding=(
            f"Among {size:,} units, selective ones are most numerous for {listed(leaders)}."
            if leaders
            else f"None of the {size:,} units is selective for any class."
        ),
        method=(
            "A unit is selective when one class gives its largest mean response, and differs from "
            f"every other class{twins} "
            f"(two-sided rank-sum tests, p < {settings.alpha:g}, {settings.identities} images per "
            f"class, {jitter}{design.axis.named(design.axis.reference)})."
        ),
        plots=[
            Plot(
                "example_stimuli",
                gallery(np.stack(examples)[:, :, 0], kinds, shown),
                "One image of each class"
                + ("." if design.is_ready_made else ", and its scrambled twin."),
                figure=1,
            ),
            Plot(
                "selective_counts",
                counts_figure(rows, ranked, design.targets),
                "Selective units per class. Bars are means, dots are networks; targets are blue.",
                figure=1,
            ),
            Plot(
                "class_tuning",
                class_tuning_figure(results.table("class_tuning"), design.targets),
                "Mean response of each target's units, z-scored by each unit's best other class, "
                "on the images that chose them. Dots are networks.",
                figure=1,
            ),
        ],
        grid=Grid(
            ["Class", "Selective units", "Selectivity index", "Index, others pooled"],
            [
                [name, mean_and_sd(counts[name])]
                + [mean_and_sd(each.get(name), 2) for each in (indices, pooled)]
                for name in ranked
            ],
        ),
    )
    return [section, replication.report(results, ranked)]


def methods(spec: Json, axis: Json) -> str:
    chosen = spec["selectivity"]
    twins = "" if spec["factor"] else " and from its own scrambled images"
    words = (
        "A unit was selective for the class with its largest mean response if that class differed "
        f"from each other class{twins} (two-sided rank-sum tests on {chosen['identities']} "
        f"identities per class, p < {chosen['alpha']:g})."
    )
    if axis["spacing"] != "nominal":
        unit = {"logarithmic": "octaves", "ordinal": "steps"}.get(axis["spacing"], axis["unit"])
        reach = f"{chosen['within']:g} {unit}".replace("°", "degrees")
        words += (
            f" These images lay within {reach} of {axis['noun']} {values([axis['reference']])}."
        )
    if n := chosen["held_out_identities"]:
        words += (
            f" A unit was tested again on {n} new identities (p < {chosen['held_out_alpha']:g})."
        )
    if n := chosen["permutations"]:
        words += f" The count by chance came from {counted(n, 'permutation')} of the identities."
    return words


ANALYSIS = Analysis(run, report, methods)
