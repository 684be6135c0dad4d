"""`unit_types`: which selective units are invariant to viewpoint, and which are specific."""

import numpy as np

from invarlab_analysis.figures.unit_types import type_tuning_figure
from invarlab_analysis.report.sections import Grid, Plot, Section, listed, mean_and_sd
from invarlab_analysis.stats.arrays import mean_of_defined, ratio
from invarlab_analysis.stats.blocks import joined
from invarlab_analysis.stats.unit_types import UNIT_TYPES, UnitTypes, unit_types
from invarlab_analysis.studies.analysis import Analysis, LayerResults
from invarlab_analysis.studies.network import Network


def run(network: Network) -> None:
    settings = network.design.spec.unit_types
    azimuths = np.sort(settings.azimuths)
    layers = network.design.classified_layers(network.layers)
    for (layer, target), matrix in network.selective_responses("classification", layers).items():
        (rows,) = network.manifest("classification").rows([target])
        types = network.types[layer, target] = joined(
            unit_types(block, rows, settings.alpha, settings.peak) for _, block in matrix.blocks()
        )
        counts = {f"n_{name}": (types.type == name).sum() for name in UNIT_TYPES}
        network.record("unit_type_counts", layer, target, counts)
        per_unit = {
            "unit": network.selective[layer, target],
            "type": types.type,
            "p": types.p,
            "preferred_azimuth": np.where(types.preferred >= 0, azimuths[types.preferred], np.nan),
            "invariance_index": types.invariance_index,
            "relative_invariance_index": types.relative_invariance_index,
        }
        network.record("unit_types", layer, target, per_unit)
        _record_tuning(network, layer, target, types)


def _record_tuning(network: Network, layer: str, target: str, types: UnitTypes) -> None:
    azimuths = sorted(network.design.spec.unit_types.azimuths)
    relative = ratio(types.means, types.means.max(axis=1, keepdims=True))
    groups = [("invariant", None, types.type == "invariant")] + [
        ("specific", azimuth, types.preferred == level) for level, azimuth in enumerate(azimuths)
    ]
    for name, preferred, members in groups:
        curve = {
            "type": name,
            "preferred_azimuth": preferred,
            "n_units": members.sum(),
            "azimuth": azimuths,
            "relative_response": mean_of_defined(relative[members].T),
        }
        network.record("type_tuning", layer, target, curve)


def report(results: LayerResults) -> Section:
    targets, settings = results.design.targets, results.design.spec.unit_types
    rows = results.table("unit_type_counts")
    counts = {name: results.summarise(f"n_{name}", rows, f"n_{name}") for name in UNIT_TYPES}
    totals = {target: sum(each[target].mean for each in counts.values()) for target in targets}
    shares = [
        f"{counts['invariant'][target].mean / total:.0%} of {target} units"
        for target, total in totals.items()
        if total
    ]
    return Section(
        title="Invariant and specific units",
        finding=(
            f"The response does not depend significantly on viewpoint in {listed(shares)}."
            if shares
            else "No target has selective units, so there are none to classify."
        ),
        method=(
            f"One-way ANOVA over {len(settings.azimuths)} azimuths, on {settings.identities} "
            f"identities that did not choose the units. Invariant: p ≥ {settings.alpha:g}, which "
            "weak or noisy units also reach. Specific: a smaller p, and a single peak. "
            "Silent units never respond; unclassified ones have no single peak."
        ),
        plots=[
            Plot(
                "type_tuning",
                type_tuning_figure(results.table("type_tuning"), targets),
                "Tuning curves of each group of units, with each unit scaled to its own peak. "
                "Lines are means over networks, and bands ± 1 s.d.",
                figure=3,
            )
        ],
        grid=Grid(
            ["Target", *(name.capitalize() for name in UNIT_TYPES)],
            [[name, *(mean_and_sd(each[name]) for each in counts.values())] for name in targets],
        ),
    )


ANALYSIS = Analysis(run, report)
