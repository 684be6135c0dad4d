"""`selectivity`: the units that prefer each class."""

import numpy as np

from invarlab_analysis.figures.selectivity import class_tuning_figure, counts_figure
from invarlab_analysis.figures.stimuli import gallery
from invarlab_analysis.report.sections import Grid, Plot, Section, listed, mean_and_sd
from invarlab_analysis.stats.across_networks import rank_sum_test
from invarlab_analysis.stats.arrays import mean_of_defined
from invarlab_analysis.stats.blocks import joined, picked
from invarlab_analysis.stats.selectivity import SelectiveUnits, selective_units
from invarlab_analysis.studies.analysis import Analysis, LayerResults, values_of
from invarlab_analysis.studies.network import Network

MAX_EXAMPLES = 10


def run(network: Network) -> None:
    design, manifest = network.design, network.manifest("selectivity")
    intact, scrambled = (manifest.rows(design.classes, twin)[:, 0] for twin in (False, True))
    layers = design.classified_layers(network.layers)
    for layer, matrix in network.layer_responses("selectivity", layers).items():
        network.keep_going()
        found = joined(
            selective_units(block, intact, scrambled, design.spec.selectivity.alpha, units.start)
            for units, block in matrix.blocks()
        )
        if layer not in design.spec.layers:
            matrix.close()
        for index, name in enumerate(design.classes):
            units = picked(found, found.preferred == index)
            counts = {"n_units": len(units.unit), "n_layer_units": matrix.n_units}
            network.record("selective_counts", layer, name, counts)
            network.selective[layer, name] = units.unit
            network.selectivity_index[layer, name] = units.index
            if name in design.targets:
                _record_units(network, layer, name, units)


def _record_units(network: Network, layer: str, target: str, units: SelectiveUnits) -> None:
    classes = np.array([*network.design.classes, target])
    is_scrambled = np.arange(len(classes)) == len(classes) - 1
    channel, row, column = np.unravel_index(units.unit, network.layers[layer].shape)
    per_unit = {
        "unit": units.unit,
        "channel": channel,
        "row": row,
        "column": column,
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


def report(results: LayerResults) -> Section:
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
    examples = [results.examples("selectivity", shown, twin) for twin in (False, True)]
    is_target = rows["class"].isin(design.targets)
    of_targets, of_others = (values_of(rows[each], "n_units") for each in (is_target, ~is_target))
    results.estimate("n_selective_of_targets", None, of_targets)
    results.estimate("n_selective_of_others", None, of_others)
    results.test("n_selective_targets_vs_others", None, rank_sum_test(of_targets, of_others))
    calibration = results.load("calibration")
    for measure in ("luminance", "contrast", "pixel_correlation"):
        where = {"set": "selectivity", "scrambled": False, "stimulus_seed": results.stimulus_seed}
        results.estimate(measure, None, values_of(calibration, measure, **where))
    return Section(
        title="Selective units",
        finding=(
            f"Among {size:,} units, selective ones are most numerous for {listed(leaders)}."
            if leaders
            else f"None of the {size:,} units is selective for any class."
        ),
        method=(
            "A unit is selective when one class gives its largest mean response, and differs from "
            f"every other class and from its own scrambled images (two-sided rank-sum tests, "
            f"p < {settings.alpha:g}, {settings.identities} images per class)."
        ),
        plots=[
            Plot(
                "example_stimuli",
                gallery(np.stack(examples)[:, :, 0], ["intact", "scrambled"], shown),
                "One image of each class, and its scrambled twin.",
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


ANALYSIS = Analysis(run, report)
