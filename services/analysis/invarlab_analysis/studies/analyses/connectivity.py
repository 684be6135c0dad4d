"""`connectivity`: which units of the layer before feed invariant and specific units."""

import numpy as np
import pandas as pd

from invarlab_analysis.figures.connectivity import connectivity_figure
from invarlab_analysis.report.sections import (
    Grid,
    Plot,
    Section,
    counted,
    listed,
    mean_and_sd,
    p_value,
)
from invarlab_analysis.stats.across_networks import anova_test, estimate, rank_sum_test
from invarlab_analysis.stats.arrays import Floats, Indices, mean_of_defined
from invarlab_analysis.stats.connectivity import Convolution, backtrack, homogeneity
from invarlab_analysis.studies.analysis import Analysis, LayerResults, values_of
from invarlab_analysis.studies.network import Network
from invarlab_core.db.schema import Json
from invarlab_core.levels import level_text
from invarlab_core.specs.unit_axis import Level

NO_CONVOLUTION = "no convolution leads to this layer directly from another"

Group = tuple[str, Level | None]


def run(network: Network) -> None:
    for layer in network.layers.traced:
        source = network.layers.known[layer].source
        convolution = network.convolution(layer) if source else None
        for target in network.design.targets:
            if source and convolution:
                _trace(network, layer, source, target, convolution)
            else:
                network.record("connectivity", layer, target, _row(note=NO_CONVOLUTION))


def _groups(network: Network, layer: str, target: str) -> dict[Group, Indices]:
    """Invariant units, all specific ones, and then those of each level."""
    levels = [None, *network.design.levels.typed]
    groups: list[Group] = [("invariant", None), *(("specific", each) for each in levels)]
    return {group: network.typed_units(layer, target, *group) for group in groups}


def _trace(
    network: Network, layer: str, source: str, target: str, convolution: Convolution
) -> None:
    selective, before = network.selective[source, target].unit, network.layers.known[source]
    sources: dict[Group, Indices] = {
        ("selective", None): selective,
        ("other", None): np.setdiff1d(np.arange(before.n_units), selective),
        **_groups(network, source, target),
    }
    groups, by_level = _groups(network, layer, target), []
    for (kind, preferred), units in groups.items():
        inputs = backtrack(units, network.layers.known[layer].shape, before.shape, convolution)
        for (source_kind, level), members in sources.items():
            count = inputs.count[members].sum()
            row = _row(
                source_layer=source,
                type=kind,
                preferred_level=preferred,
                n_units=len(units),
                sources=source_kind,
                source_level=level,
                n_connections=count,
                mean_weight=inputs.mean_weight(members),
                note=None if count else "no connections" if len(units) else "no units",
            )
            network.record("connectivity", layer, target, row)
        by_level.append([inputs.mean_weight(u) for (_, at), u in sources.items() if at is not None])
    index = homogeneity(np.array(by_level))
    of_specific = index[[preferred is not None for _, preferred in groups]]
    columns = {
        "type": [kind for kind, _ in groups],
        "preferred_level": [preferred for _, preferred in groups],
        "homogeneity": index,
        "relative_homogeneity": index / mean_of_defined(of_specific),
        "n_specific_groups": np.isfinite(of_specific).sum(),
    }
    network.record("homogeneity", layer, target, columns)


def _row(**cells: object) -> dict[str, object]:
    groups = ("source_layer", "type", "preferred_level", "n_units", "sources", "source_level")
    return dict.fromkeys((*groups, "n_connections", "mean_weight", "note")) | cells


def report(results: LayerResults) -> list[Section]:
    targets, layer = results.design.targets, results.layer
    axis, levels = results.design.axis, results.design.levels.typed
    if not (source := results.layers.known[layer].source):
        return [Section("Connectivity", f"Connectivity is not measured: {NO_CONVOLUTION}.")]
    grid = [
        _summarise(results.at(traced), target, levels)
        for traced in results.layers.traced[::-1]
        if results.layers.known[traced].source
        for target in targets
    ]
    ratios = []
    rows = results.table("homogeneity")
    for target in targets:
        relative = values_of(
            rows[rows["class"] == target], "relative_homogeneity", type="invariant"
        )
        if np.isfinite(relative).any():
            ratios.append(f"{np.nanmean(relative):.2f} for {target}")
    section = Section(
        title="Connectivity",
        finding=(
            f"The homogeneity of invariant units' input from {source}, as a multiple of that of "
            f"specific units, is {listed(ratios)}."
            if ratios
            else f"Too few units of {source} feed those of {layer} to measure homogeneity."
        ),
        method=(
            "The mean signed weight over all connections between two groups, within the "
            "convolution's group and the map's edges. Homogeneity is 1 / s.d. of the mean weights "
            "from the specific sources of each level; it is missing where a level has no "
            "connection. Larger groups have more connections, and so steadier means, which alone "
            "raises it."
        ),
        plots=[
            Plot(
                "connectivity",
                connectivity_figure(results.table("connectivity"), rows, targets, axis, levels),
                f"Weights from {source} to {layer}, in thousandths. Upper: by kind of source. "
                "Middle: from specific sources by level, as means over networks. "
                "Lower: homogeneity. Dots are networks.",
                figure=4,
            )
        ],
        grid=Grid(
            [
                "Units",
                "Invariant: from selective (×1000)",
                "From others",
                "Specific: from own level",
                "From other levels",
                "Homogeneity ratio",
                "p",
            ],
            grid,
        ),
    )
    return [section]


def _summarise(results: LayerResults, target: str, levels: list[Level]) -> list[str]:
    """Record a layer's estimates and tests for one target, and give its row of the report."""
    rows, indices = (
        table[table["class"] == target]
        for table in (results.table("connectivity"), results.table("homogeneity"))
    )

    def weights(
        kind: str, sources: str, preferred: Level | None = None, at: Level | None = None
    ) -> Floats:
        where = {"preferred_level": preferred, "sources": sources, "source_level": at}
        return values_of(rows, "mean_weight", type=kind, **where)

    for kind in ("invariant", "specific"):
        for sources in ("selective", "other", "invariant", "specific"):
            results.estimate(f"weight_to_{kind}_from_{sources}", target, weights(kind, sources))
            if sources != "other":
                test = rank_sum_test(weights(kind, sources), weights(kind, "other"))
                results.test(f"weight_to_{kind}_from_{sources}_vs_other", target, test)
    groups: list[Group] = [("invariant", None), *(("specific", each) for each in levels)]
    for kind, preferred in groups:
        name = kind if preferred is None else f"{kind}_{level_text(preferred)}"
        test = anova_test([weights(kind, "specific", preferred, at) for at in levels])
        results.test(f"weight_to_{name}_by_level", target, test)

    between = rows.dropna(subset=["preferred_level", "source_level"])
    same = between["preferred_level"] == between["source_level"]
    own, others = (_per_network(between[chosen], "mean_weight") for chosen in (same, ~same))
    results.test("weight_from_own_vs_other_levels", target, rank_sum_test(own, others))
    # The median: 1 / s.d. is so skewed that a mean of five would exceed one value of its like.
    of_specific = _per_network(indices.dropna(subset="preferred_level"), "homogeneity", "median")
    of_invariant = values_of(indices, "homogeneity", type="invariant")
    test = results.test(
        "homogeneity_invariant_vs_specific", target, rank_sum_test(of_invariant, of_specific)
    )
    relative = values_of(indices, "relative_homogeneity", type="invariant")
    shown = (weights("invariant", "selective"), weights("invariant", "other"), own, others)
    return [
        f"{target}, {results.layer}",
        *(mean_and_sd(estimate(1000 * each), 2) for each in shown),
        mean_and_sd(results.estimate("relative_homogeneity", target, relative), 2),
        p_value(test.p).removeprefix("= "),
    ]


def _per_network(rows: pd.DataFrame, column: str, centre: str = "mean") -> Floats:
    return rows.astype({column: float}).groupby("seed")[column].agg(centre).to_numpy()


def methods(spec: Json, _: Json) -> str:
    return (
        "Where a layer was directly a convolution of another, the units' inputs were traced back "
        f"through up to {counted(spec['connectivity']['depth'], 'convolution')}, and weights were "
        "averaged by the kind of source."
    )


ANALYSIS = Analysis(run, report, methods)
