"""The checks beside `selectivity`: new identities, chance, and false discoveries."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from invarlab_analysis.figures.selectivity import checks_figure
from invarlab_analysis.report.sections import Grid, Plot, Section, listed, mean_and_sd
from invarlab_analysis.stats.arrays import Floats, Indices, Responses
from invarlab_analysis.stats.blocks import joined
from invarlab_analysis.stats.replication import Replication, replication
from invarlab_analysis.studies.analysis import LayerResults
from invarlab_analysis.studies.network import Network
from invarlab_analysis.studies.responses import ResponseMatrix
from invarlab_analysis.studies.unit_rows import held_out_columns

_COLUMNS = {
    "n_by_chance": ("By chance", 1),
    "n_fdr": ("Under FDR control", 0),
    "held_out_share": ("Selective again", 2),
    "matched_share": ("On as many old identities", 2),
    "keeps_class_share": ("Same best class", 2),
}


def class_rows(network: Network, set_name: str) -> tuple[Indices, Indices | None]:
    """(classes, n): a set's intact images, and their scrambled twins if it has any."""
    design, manifest = network.design, network.manifest(set_name)
    twins = None if design.is_ready_made else manifest.rows(design.classes, True)[:, 0]
    return manifest.rows(design.classes)[:, 0], twins


def on_choosing_identities(network: Network, responses: Responses, preferred: Indices) -> Floats:
    """Per unit, 1 if it passes the held-out test on as many of the identities that chose it."""
    passes, n = np.full(len(preferred), np.nan), network.design.n_held_out
    if 0 < n <= network.design.spec.selectivity.identities:
        for index in np.unique(preferred):
            own = responses.compress(preferred == index, axis=1)
            passes[preferred == index] = _tested(network, "selectivity", own, index).passes
    return passes


def record_checks(network: Network, checks: Mapping[tuple[str, str], Mapping[str, Any]]) -> None:
    """Add the test on new identities to what is known about each layer's classes."""
    design = network.design
    matrices = (
        network.selective_responses("replication", network.layers.classified, design.classes)
        if design.n_held_out
        else {}
    )
    for (layer, name), columns in checks.items():
        again = _on_new_identities(network, matrices[layer, name], name) if matrices else None
        if again and name in design.targets:
            units = {"unit": network.selective[layer, name].unit, **vars(again)}
            network.record("held_out_units", layer, name, units)
        network.record("selectivity_checks", layer, name, {**columns, **held_out_columns(again)})


def _on_new_identities(network: Network, matrix: ResponseMatrix, name: str) -> Replication:
    index = network.design.classes.index(name)
    return joined(matrix.map(lambda _, block: _tested(network, "replication", block, index)))


def _tested(network: Network, set_name: str, responses: Responses, index: int) -> Replication:
    intact, twins = class_rows(network, set_name)
    rivals = np.delete(intact, index, axis=0)
    rivals = rivals if twins is None else np.vstack([rivals, twins[index]])
    n, alpha = network.design.n_held_out, network.design.spec.selectivity.held_out_alpha
    return replication(responses, intact[index, :n], rivals[:, :n], alpha)


def report(results: LayerResults, classes: Sequence[str]) -> Section:
    design, rows = results.design, results.table("selectivity_checks")
    settings = design.spec.selectivity
    found = {column: results.summarise(column, rows, column) for column in _COLUMNS}
    counts = results.summarise("n_selective", rows, "n_units")
    total, chance, controlled = (
        sum(each.mean for each in by_class.values())
        for by_class in (counts, found["n_by_chance"], found["n_fdr"])
    )
    by_chance = f"chance would give {chance:,.1f}, and " if settings.permutations else ""
    shares = [
        f"{share.mean:.0%} of {target} units"
        for target in design.targets
        if (share := found["held_out_share"][target]).n
    ]
    return Section(
        title="Selectivity checked",
        finding=(
            f"Beside {total:,.0f} selective units in all, {by_chance}false-discovery control "
            f"leaves {controlled:,.0f}"
            + (f"; {listed(shares)} are selective again on new identities." if shares else ".")
        ),
        method=(
            f"Identities are dealt out to the classes anew {settings.permutations} times, and "
            "units are selected again. "
            * bool(settings.permutations)
            + "False-discovery control (Benjamini-Hochberg, "
            f"{settings.false_discovery_rate:g}) takes each unit's largest p, over the whole "
            "layer; where selective units are common it can admit more than the fixed threshold. "
            + (
                f"A unit is selective again if its class beats every rival on {design.n_held_out} "
                f"identities that played no part in choosing it (right-tailed, "
                f"p < {settings.held_out_alpha:g}). Fewer images mean less power: the same test on "
                "as many of the old identities shows what that alone costs."
                if design.n_held_out
                else "No identities are held out to test the units again. To keep some, lower "
                "selectivity.identities or set selectivity.held_out_identities."
            )
        ),
        plots=[
            Plot(
                "selectivity_checks",
                checks_figure(rows, design.targets),
                "Each target's selective units, beside the counts that the checks give. Bars are "
                "means, and dots are networks.",
            )
        ],
        grid=Grid(
            ["Class", "Selective units", *(label for label, _ in _COLUMNS.values())],
            [
                [name, mean_and_sd(counts[name])]
                + [mean_and_sd(found[key][name], digits) for key, (_, digits) in _COLUMNS.items()]
                for name in classes
            ],
        ),
    )
