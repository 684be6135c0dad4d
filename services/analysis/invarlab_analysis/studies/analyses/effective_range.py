"""`effective_range`: how far an object can change before its units stop preferring it."""

import numpy as np
import pandas as pd

from invarlab_analysis.figures.effective_range import (
    extents_figure,
    range_figure,
    unit_ranges_figure,
)
from invarlab_analysis.figures.stimuli import gallery
from invarlab_analysis.report.sections import Grid, Plot, Section, listed, mean_and_sd, number
from invarlab_analysis.stats import effective_range as stats
from invarlab_analysis.stats.across_networks import sign_test
from invarlab_analysis.stats.arrays import untied_argmax
from invarlab_analysis.stats.blocks import joined, picked
from invarlab_analysis.studies.analysis import Analysis, LayerResults
from invarlab_analysis.studies.network import Network
from invarlab_analysis.studies.ranges import curve_rows, range_row
from invarlab_analysis.studies.responses import ResponseMatrix
from invarlab_core.specs.unit_axis import titled

MAX_EXAMPLES = 10


def run(network: Network) -> None:
    classes, settings = network.design.classes, network.design.spec.effective_range
    axis, layers = network.design.axis, network.layers.studied
    tuning = network.selective_responses("tuning", layers)
    held_out = (
        network.selective_responses("held_out", layers) if settings.held_out_identities else {}
    )

    def contrasts(
        set_name: str, matrix: ResponseMatrix, target: int, reference: stats.Reference
    ) -> list[stats.Contrast]:
        rows = network.manifest(set_name).rows(classes)
        return [
            stats.contrast(block, rows, target, picked(reference, units))
            for units, block in matrix.blocks()
        ]

    for (layer, name), matrix in tuning.items():
        target, rows = classes.index(name), network.manifest("tuning").rows(classes)
        reference = joined(
            stats.choose_reference(part, rows, target) for _, part in matrix.blocks()
        )
        parts = contrasts("tuning", matrix, target, reference)
        curves, unseen = stats.population(parts), None
        network.record("range_curves", layer, name, curve_rows("responses", curves, axis))
        if held_out:
            unseen = stats.population(
                contrasts("held_out", held_out[layer, name], target, reference)
            )
            network.record("range_curves", layer, name, curve_rows("held_out", unseen, axis))
        network.record(
            "effective_range",
            layer,
            name,
            range_row("responses", curves, unseen, axis, settings.alpha),
        )
        if axis.is_ordered:
            _record_units(network, layer, name, parts)


def _record_units(network: Network, layer: str, target: str, parts: list[stats.Contrast]) -> None:
    axis, settings = network.design.axis, network.design.spec.effective_range
    significant = np.concatenate([part.unit_p for part in parts]) < settings.alpha
    runs = stats.longest_runs(significant, np.array(axis.widths), axis.is_closed)
    peak = untied_argmax(np.concatenate([part.unit_mean for part in parts]).T)
    rng = network.rng("range_ties", layer, target)
    narrow, wide = stats.extremes(runs, settings.extreme_share, rng)
    group = np.full(len(runs), "middle", object)
    group[narrow], group[wide] = "narrow", "wide"
    per_unit = {
        "unit": network.selective[layer, target].unit,
        "extent": runs,
        "preferred_level": np.array([*axis.levels, None], object)[peak],
        "group": group,
    }
    network.record("unit_ranges", layer, target, per_unit)


def report(results: LayerResults) -> list[Section]:
    axis, spec, ranges = results.design.axis, results.design.spec, results.table("effective_range")
    settings, networks = spec.effective_range, ranges[ranges["source"] == "responses"]
    # Levels with no order have no range, and are counted.
    measure = "extent" if axis.is_ordered else "n_levels"
    digits, unit = axis.span_digits, axis.span_suffix
    pixels = ranges[ranges["source"] == "pixels"].set_index("class")[measure].astype(float)
    extents, unseen = (
        results.summarise(name, networks, name) for name in (measure, f"held_out_{measure}")
    )
    grid, findings = [], []
    for target in results.design.targets:
        rows = networks[networks["class"] == target]
        values, control = rows[measure].to_numpy(float), pixels[target]
        wider, n = (values > control).sum(), extents[target].n
        results.estimate(f"pixel_{measure}", target, np.array([control]))
        p = results.test(f"{measure}_vs_pixels", target, sign_test(values, control)).p
        at_limit = (rows["low_at_limit"].eq(True) | rows["high_at_limit"].eq(True)).sum()
        grid.append(
            [
                target,
                mean_and_sd(extents[target], digits) if n else "no units",
                mean_and_sd(unseen[target], digits),
                number(control, digits),
                f"{wider} of {n}",
                "–" if np.isnan(p) else f"{p:.2g}",
                f"{at_limit} of {n}" if axis.is_ordered else "–",
            ]
        )
        if n:
            own, new, raw = (
                number(each, digits, unit)
                for each in (extents[target].mean, unseen[target].mean, control)
            )
            held_out = f"on new identities: {new}; " if unseen[target].n else ""
            findings.append(f"{own} for {target} ({held_out}raw pixels: {raw})")
    counted = (
        f"The extent adds up the levels in the unbroken run around {axis.named(axis.reference)}"
        if axis.is_ordered
        else f"The levels of {axis.noun} have no order, so there is no range. This counts those"
    )
    section = Section(
        title="Effective range",
        finding=(
            f"Units keep preferring their class over {listed(findings)}."
            if findings
            else "No target has selective units with a range to measure."
        ),
        method=(
            f"{counted} where the units' mean z exceeds that of their best other classes "
            f"(right-tailed rank-sum test, p < {settings.alpha:g}, {spec.selectivity.identities} "
            "identities). Those identities also chose the units, which can widen it. "
            + (
                f"The held-out range uses {settings.held_out_identities} others; where they are "
                "fewer, its test has less power. "
                if settings.held_out_identities
                else ""
            )
            + "The pixel control applies the same test to correlations with the image at "
            f"{axis.text(axis.reference)}."
            + " Each level reaches halfway to its neighbours, and a range at the limit of the "
            "series may go further." * axis.is_ordered
        ),
        plots=_plots(results, ranges),
        grid=Grid(
            [
                "Target",
                titled("range", axis.span_unit),
                "Held out",
                "Pixels",
                "Wider than pixels",
                "Sign test p",
                "At limit",
            ],
            grid,
        ),
    )
    return [section]


def _plots(results: LayerResults, ranges: pd.DataFrame) -> list[Plot]:
    axis, targets = results.design.axis, results.design.targets
    skip = len(axis.levels) // MAX_EXAMPLES + 1
    examples = results.examples("tuning", targets[:MAX_EXAMPLES])[:, ::skip]
    plots = [
        Plot(
            "example_views",
            gallery(examples, targets[:MAX_EXAMPLES], list(map(axis.text, axis.levels[::skip]))),
            f"One identity of each target, by {axis.noun}.",
            figure=2,
        ),
        Plot(
            "effective_range",
            range_figure(results.table("range_curves"), ranges, targets, axis),
            f"Responses (upper) and pixel correlations (lower) by {axis.noun}, ± 1 s.d. over "
            "networks, or the standard error over images for pixels. An image's r of 1 with itself "
            "may be off the scale."
            + " Each bar at the foot of a panel is one effective range."
            * axis.is_ordered,
            figure=2,
        ),
    ]
    if not axis.is_ordered:
        return plots
    return [
        *plots,
        Plot(
            "extents",
            extents_figure(ranges, targets, axis),
            "Effective ranges. Bars are means, and dots are networks.",
            figure=2,
        ),
        Plot(
            "unit_ranges",
            unit_ranges_figure(results.table("unit_ranges"), targets, axis),
            "Single units, pooled over networks: the longest significant run (upper), and the "
            "preferred level of the narrowest and the widest "
            f"{results.design.spec.effective_range.extreme_share:.0%} (lower).",
            figure=3,
        ),
    ]


ANALYSIS = Analysis(run, report)
