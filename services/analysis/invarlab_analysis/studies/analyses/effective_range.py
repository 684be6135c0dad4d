"""`effective_range`: how far an object can change before its units stop preferring it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from invarlab_analysis.figures.effective_range import (
    extents_figure,
    range_figure,
    unit_ranges_figure,
)
from invarlab_analysis.figures.stimuli import gallery
from invarlab_analysis.provenance.materials import levels_of
from invarlab_analysis.report.sections import Grid, Plot, Section, listed, mean_and_sd, number
from invarlab_analysis.stats import effective_range as stats
from invarlab_analysis.stats.across_networks import sign_test
from invarlab_analysis.stats.arrays import Responses, untied_argmax
from invarlab_analysis.stats.blocks import joined, picked
from invarlab_analysis.stats.pixels import paired_correlations, pixel_curves
from invarlab_analysis.studies.analysis import Analysis, LayerResults
from invarlab_analysis.studies.network import Network
from invarlab_analysis.studies.pixels import Pixels
from invarlab_analysis.studies.ranges import curve_rows, range_row
from invarlab_analysis.studies.responses import ResponseMatrix
from invarlab_core.db.schema import Json
from invarlab_core.specs.unit_axis import titled

MAX_EXAMPLES = 10


def run(network: Network) -> None:
    tuning = network.selective_responses("tuning", network.layers.studied)
    held_out = (
        network.selective_responses("held_out", network.layers.studied)
        if network.design.spec.effective_range.held_out_identities
        else {}
    )
    for group, matrix in tuning.items():
        _measure(network, *group, matrix, held_out.get(group))


def _measure(
    network: Network, layer: str, name: str, seen: ResponseMatrix, held_out: ResponseMatrix | None
) -> None:
    classes, axis = network.design.classes, network.design.axis
    target, rows = classes.index(name), network.manifest("tuning").rows(classes)

    def against_rivals(_: slice, block: Responses) -> tuple[stats.Reference, stats.Contrast]:
        reference = stats.choose_reference(block, rows, target)
        return reference, stats.contrast(block, rows, target, reference)

    references, parts = zip(*seen.map(against_rivals), strict=True)
    curves, unseen = stats.population(parts), None
    network.record("range_curves", layer, name, curve_rows("responses", curves, axis))
    if held_out:
        new_rows, reference = network.manifest("held_out").rows(classes), joined(references)
        unseen = stats.population(
            held_out.map(
                lambda at, block: stats.contrast(block, new_rows, target, picked(reference, at))
            )
        )
        network.record("range_curves", layer, name, curve_rows("held_out", unseen, axis))
    row = range_row("responses", curves, unseen, axis, network.design.spec.effective_range.alpha)
    network.record("effective_range", layer, name, row)
    if axis.is_ordered:
        _record_units(network, layer, name, parts)


def on_pixels(pixels: Pixels) -> None:
    design, manifest = pixels.design, pixels.manifest("tuning")
    axis, targets, rows = design.axis, design.targets, manifest.rows(design.classes)
    # (identities, targets): the images at the reference level.
    reference_rows = manifest.rows(targets)[:, axis.levels.index(axis.reference)].T
    references = pixels.images("tuning", reference_rows.ravel())
    # Every image meets each target's reference image of the same identity number.
    identity = np.zeros(len(manifest.ids), np.int64)
    identity[rows] = np.arange(rows.shape[2])
    pairs = identity[:, None] * len(targets) + np.arange(len(targets))
    batches = pixels.batches("tuning")
    r = np.vstack([paired_correlations(images, references, pairs[at]) for at, images in batches])
    for column, target in enumerate(targets):
        curves = pixel_curves(r[rows, column], design.classes.index(target))
        alpha = design.spec.effective_range.alpha
        pixels.record("effective_range", target, range_row("pixels", curves, None, axis, alpha))
        pixels.record("range_curves", target, curve_rows("pixels", curves, axis))


def _record_units(
    network: Network, layer: str, target: str, parts: Sequence[stats.Contrast]
) -> None:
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
    measured = (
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
            f"{measured} where the units' mean z exceeds that of their best other classes "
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


def methods(spec: Json, axis: Json) -> str:
    chosen = spec["effective_range"]
    levels = levels_of(axis["noun"], axis["unit"], axis["levels"])
    n = chosen["held_out_identities"]
    return (
        f"At each {levels}, a right-tailed rank-sum test (p < "
        f"{chosen['alpha']:g}) compared the selective units' z-scored responses to their target "
        f"and to their best other class{f', also on {n} new identities' if n else ''}. The same "
        "test of pixel correlations was the control."
    ) + (
        " The effective range was the unbroken significant run around the reference level."
        if axis["spacing"] != "nominal"
        else ""
    )


ANALYSIS = Analysis(run, report, methods, on_pixels)
