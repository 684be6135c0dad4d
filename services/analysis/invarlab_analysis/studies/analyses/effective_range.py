"""`effective_range`: how far an object can turn before its units stop preferring it."""

import numpy as np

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

MAX_EXAMPLES = 10


def run(network: Network) -> None:
    classes, settings = network.design.classes, network.design.spec.effective_range
    layers = network.design.spec.layers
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
        network.record("range_curves", layer, name, curve_rows("responses", curves, settings))
        if held_out:
            unseen = stats.population(
                contrasts("held_out", held_out[layer, name], target, reference)
            )
            network.record("range_curves", layer, name, curve_rows("held_out", unseen, settings))
        network.record(
            "effective_range", layer, name, range_row("responses", curves, unseen, settings)
        )
        _record_units(network, layer, name, parts)


def _record_units(network: Network, layer: str, target: str, parts: list[stats.Contrast]) -> None:
    settings = network.design.spec.effective_range
    runs = stats.longest_runs(np.concatenate([part.unit_p for part in parts]) < settings.alpha)
    peak = untied_argmax(np.concatenate([part.unit_mean for part in parts]).T)
    rng = network.rng("range_ties", layer, target)
    narrow, wide = stats.extremes(runs, settings.extreme_share, rng)
    group = np.full(len(runs), "middle", object)
    group[narrow], group[wide] = "narrow", "wide"
    per_unit = {
        "unit": network.selective[layer, target],
        "extent": settings.step * runs,
        "preferred_azimuth": np.where(peak >= 0, np.array(settings.azimuths)[peak], np.nan),
        "group": group,
    }
    network.record("unit_ranges", layer, target, per_unit)


def report(results: LayerResults) -> Section:
    targets, spec = results.design.targets, results.design.spec
    settings, ranges = spec.effective_range, results.table("effective_range")
    networks = ranges[ranges["source"] == "responses"]
    pixels = ranges[ranges["source"] == "pixels"].set_index("class")["extent"].astype(float)
    extents = results.summarise("extent", networks, "extent")
    unseen = results.summarise("held_out_extent", networks, "held_out_extent")
    grid, findings = [], []
    for target in targets:
        rows = networks[networks["class"] == target]
        values, control = rows["extent"].to_numpy(float), pixels[target]
        wider, n = (values > control).sum(), extents[target].n
        results.estimate("pixel_extent", target, np.array([control]))
        p = results.test("extent_vs_pixels", target, sign_test(values, control)).p
        at_limit = (rows["low_at_limit"].eq(True) | rows["high_at_limit"].eq(True)).sum()
        grid.append(
            [
                target,
                mean_and_sd(extents[target], unit="°") if n else "no units",
                mean_and_sd(unseen[target], unit="°"),
                number(control, unit="°"),
                f"{wider} of {n}",
                "–" if np.isnan(p) else f"{p:.2g}",
                f"{at_limit} of {n}",
            ]
        )
        if n:
            findings.append(f"{extents[target].mean:.0f}° for {target} (pixels: {control:.0f}°)")
    skip = len(settings.azimuths) // MAX_EXAMPLES + 1
    return Section(
        title="Effective range",
        finding=(
            f"Units keep preferring their class over {listed(findings)}."
            if findings
            else "No target has selective units, so there is no range to measure."
        ),
        method=(
            f"The extent is {settings.step:g}° for each azimuth in the unbroken run, around the "
            "front view, where the units' mean z exceeds that of their best other classes "
            f"(right-tailed rank-sum test, p < {settings.alpha:g}, {spec.selectivity.identities} "
            "identities). Those identities also chose the units, which can widen it. "
            + (
                f"The held-out range uses {settings.held_out_identities} others; where they are "
                "fewer, its test has less power. "
                if settings.held_out_identities
                else ""
            )
            + "The pixel control applies the same test to correlations with the front view. "
            f"A range that reaches ±{settings.limit:g}° may go further."
        ),
        plots=[
            Plot(
                "example_views",
                gallery(
                    results.examples("tuning", targets)[:, ::skip],
                    targets,
                    [f"{azimuth:g}°" for azimuth in settings.azimuths[::skip]],
                ),
                "One identity of each target, by azimuth.",
                figure=2,
            ),
            Plot(
                "effective_range",
                range_figure(results.table("range_curves"), ranges, targets, settings.step),
                "Responses (upper) and pixel correlations (lower) by azimuth. Bands are ± 1 s.d. "
                "over networks, or the standard error over images for pixels. "
                "The front view's own r of 1 is off the scale. "
                "Each bar at the foot of a panel is one effective range.",
                figure=2,
            ),
            Plot(
                "extents",
                extents_figure(ranges, targets),
                "Effective ranges. Bars are means, and dots are networks.",
                figure=2,
            ),
            Plot(
                "unit_ranges",
                unit_ranges_figure(results.table("unit_ranges"), targets, settings),
                "Single units, pooled over networks: the longest significant run (upper), and the "
                "preferred azimuth of the narrowest and the widest "
                f"{settings.extreme_share:.0%} (lower).",
                figure=3,
            ),
        ],
        grid=Grid(
            [
                "Target",
                "Range",
                "Held out",
                "Pixels",
                "Wider than pixels",
                "Sign test p",
                "At limit",
            ],
            grid,
        ),
    )


ANALYSIS = Analysis(run, report)
