"""`unit_types`: which selective units are invariant to the factor, and which are specific."""

import numpy as np

from invarlab_analysis.figures.unit_types import type_tuning_figure
from invarlab_analysis.provenance.materials import levels_of, values
from invarlab_analysis.report.sections import Grid, Plot, Section, listed, mean_and_sd
from invarlab_analysis.stats.arrays import Responses
from invarlab_analysis.stats.blocks import joined
from invarlab_analysis.stats.equivalence import Equivalence, equivalence
from invarlab_analysis.stats.unit_types import UNIT_TYPES, UnitTypes, unit_types
from invarlab_analysis.studies.analysis import Analysis, LayerResults
from invarlab_analysis.studies.network import Network
from invarlab_analysis.studies.responses import ResponseMatrix
from invarlab_analysis.studies.unit_rows import type_rows
from invarlab_core.db.schema import Json

_COLUMNS = {name: name.capitalize() for name in UNIT_TYPES} | {
    "equivalent": "Equivalent",
    "invariant_equivalent": "Invariant and equivalent",
}


def run(network: Network) -> None:
    matrices = network.selective_responses("classification", network.layers.classified)
    for (layer, target), matrix in matrices.items():
        types = network.types[layer, target] = _types(network, layer, target, matrix)
        alike = _equivalence(network, layer, target, matrix)
        units = {"unit": network.selective[layer, target].unit}
        for table, columns in type_rows(units, types, alike, network.design.levels.typed):
            network.record(table, layer, target, columns)


def _types(network: Network, layer: str, target: str, matrix: ResponseMatrix) -> UnitTypes:
    settings, chosen = network.design.spec.unit_types, network.selective[layer, target]
    (rows,) = network.manifest("classification").rows([target])

    def classify(at: slice, block: Responses) -> UnitTypes:
        baseline, floor, resolution = chosen.baseline[at], chosen.floor[at], matrix.resolution
        return unit_types(block, rows, settings.alpha, settings.peak, baseline, floor, resolution)

    return joined(matrix.map(classify))


def _equivalence(
    network: Network, layer: str, target: str, matrix: ResponseMatrix
) -> Equivalence | None:
    """A unit's preference is measured against the held-out identities of the other classes."""
    design, settings = network.design, network.design.spec.unit_types
    if not design.n_held_out:
        return None
    held_out = network.selective_responses("replication", [layer], [target])[layer, target]
    (rows,) = network.manifest("classification").rows([target])
    rivals = [name for name in design.classes if name != target]
    others = network.manifest("replication").rows(rivals).ravel()

    def test(at: slice, block: Responses) -> Equivalence:
        both = np.vstack([block, held_out.columns(at)[others]])
        other_rows = np.arange(len(block), len(both))
        return equivalence(both, rows, other_rows, settings.margin, settings.alpha)

    return joined(matrix.map(test))


def report(results: LayerResults) -> list[Section]:
    design, rows = results.design, results.table("unit_type_counts")
    targets, settings, axis = design.targets, design.spec.unit_types, design.axis
    totals = rows[[f"n_{name}" for name in UNIT_TYPES]].sum(axis=1).replace(0, np.nan)
    counts = {name: results.summarise(f"n_{name}", rows, f"n_{name}") for name in _COLUMNS}
    shares = {}
    for name in ("invariant", "equivalent"):
        share = rows.assign(share=rows[f"n_{name}"].astype(float) / totals)
        found = results.summarise(f"{name}_share", share, "share")
        shares[name] = {target: each.mean for target, each in found.items() if each.n}
    unaffected = [f"{share:.0%} of {name} units" for name, share in shares["invariant"].items()]
    proven = [f"{share:.0%}" for share in shares["equivalent"].values()]
    section = Section(
        title="Invariant and specific units",
        finding=(
            f"The response does not depend significantly on {axis.noun} in {listed(unaffected)}"
            + (f"; an equivalence test shows invariance in {listed(proven)}." if proven else ".")
            if unaffected
            else "No target has selective units, so there are none to classify."
        ),
        method=(
            f"One-way ANOVA over {axis.noun} {listed(list(map(axis.text, design.levels.typed)))}, "
            f"on {settings.identities} identities that did not choose the units. Invariant: "
            f"p ≥ {settings.alpha:g}, which weak or noisy units also reach. Specific: a smaller p, "
            "and a single peak. Silent units never respond; unclassified ones have no single peak. "
            + (
                f"Equivalent: no two levels' means differ by {settings.margin:g} times the unit's "
                f"preference for its class, or more (one-sided tests, p < {settings.alpha:g}). "
                "Noise counts against that, so a weakly selective unit fails even if it is flat; "
                "a specific unit with a small change can pass."
                if design.n_held_out
                else "The equivalence test needs selectivity.held_out_identities, and has none."
            )
        ),
        plots=[
            Plot(
                "type_tuning",
                type_tuning_figure(results.table("type_tuning"), targets, axis),
                "Tuning curves of each group of units, with each unit scaled to its own peak. "
                "Lines are means over networks, and bands ± 1 s.d.",
                figure=3,
            )
        ],
        grid=Grid(
            ["Target", *_COLUMNS.values()],
            [[name, *(mean_and_sd(each[name]) for each in counts.values())] for name in targets],
        ),
    )
    return [section]


def methods(spec: Json, axis: Json) -> str:
    chosen = spec["unit_types"]
    levels = levels_of(axis["noun"], axis["unit"], chosen["levels"])
    return (
        f"Units selective for {values(spec['targets'])} were invariant if a one-way ANOVA over "
        f"{levels}, on {chosen['identities']} identities that "
        f"had not chosen them, gave p ≥ {chosen['alpha']:g}, and otherwise specific if they had a "
        "single peak; silent units were set aside."
    )


ANALYSIS = Analysis(run, report, methods)
