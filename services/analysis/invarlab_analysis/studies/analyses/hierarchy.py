"""`hierarchy`: how selectivity and invariance change with depth."""

from itertools import pairwise

import numpy as np
import pandas as pd

from invarlab_analysis.figures.hierarchy import MEASURES, hierarchy_figure
from invarlab_analysis.report.sections import Grid, Plot, Section, listed, mean_and_sd
from invarlab_analysis.stats.across_networks import rank_sum_test, trend_test
from invarlab_analysis.stats.arrays import mean_of_defined
from invarlab_analysis.studies.analysis import Analysis, LayerResults, values_of
from invarlab_analysis.studies.network import Network
from invarlab_core.db.schema import Json


def run(network: Network) -> None:
    for layer in network.layers.hierarchy:
        for target in network.design.targets:
            types = network.types[layer, target]
            n_selective, n_invariant = len(types.type), (types.type == "invariant").sum()
            columns = {
                "n_selective": n_selective,
                "selectivity_index": mean_of_defined(network.selective[layer, target].index),
                "n_invariant": n_invariant,
                "n_specific": (types.type == "specific").sum(),
                "invariant_share": n_invariant / n_selective if n_selective else None,
                "invariance_index": mean_of_defined(types.invariance_index),
                "relative_invariance_index": mean_of_defined(types.relative_invariance_index),
            }
            network.record("hierarchy", layer, target, columns)


def report(results: LayerResults) -> list[Section]:
    design = results.design
    if results.layer != results.layers.studied[-1]:
        return []  # It spans the layers, so it is reported once.
    layers = results.layers.hierarchy
    rows, grid, findings = results.table("hierarchy", layers), [], []
    for target in design.targets:
        own = rows[rows["class"] == target]
        for measure in (*MEASURES, "n_specific"):
            _test(results, own, layers, target, measure)
        means = []
        for layer in layers:
            found = {
                measure: results.at(layer).estimate(
                    measure, target, values_of(own, measure, layer=layer)
                )
                for measure in (*MEASURES, "n_specific")
            }
            cells = [mean_and_sd(found[m], 0 if m.startswith("n_") else 2) for m in MEASURES]
            grid.append([f"{target}, {layer}", *cells])
            means.append(found["n_selective"].mean)
        if any(means):
            findings.append(f"{layers[int(np.argmax(means))]} for {target}")
    section = Section(
        title="Hierarchy",
        finding=(
            f"The layer with the most selective units is {listed(findings)}."
            if findings
            else "No layer has units that are selective for a target."
        ),
        method=(
            "Indices are means over a network's selective units, and are missing where it has "
            "none. The invariance index is 1 / s.d. of the mean responses at each level. "
            "Smaller responses alone raise it; mean / s.d. is free of that."
        ),
        plots=[
            Plot(
                "hierarchy",
                hierarchy_figure(rows, layers, design.targets),
                "Selectivity and invariance by layer. Lines are means over networks, and bands "
                "± 1 s.d.",
            )
        ],
        grid=Grid(["Units", *MEASURES.values()], grid),
    )
    return [section]


def _test(
    results: LayerResults, rows: pd.DataFrame, layers: list[str], target: str, measure: str
) -> None:
    by_layer = rows.pivot(index="seed", columns="layer", values=measure)[layers].astype(float)
    results.at(layers[-1]).test(f"{measure}_with_depth", target, trend_test(by_layer.to_numpy()))
    for before, layer in pairwise(layers):
        test = rank_sum_test(by_layer[layer].to_numpy(), by_layer[before].to_numpy())
        results.at(layer).test(f"{measure}_vs_{before}", target, test)


def methods(_spec: Json, _axis: Json) -> str:
    return "Selective and invariant units were also counted across the layers."


ANALYSIS = Analysis(run, report, methods)
