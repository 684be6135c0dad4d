"""The report's sections on networks: invariance by layer, and likeness to the regions."""

import numpy as np
import pandas as pd

from invarlab_analysis.figures.pattern_curves import curves_figure
from invarlab_analysis.figures.pattern_layers import (
    MAX_REGIONS,
    Course,
    all_invariance_figure,
    all_trajectories_figure,
    invariance_figure,
    trajectories_figure,
)
from invarlab_analysis.figures.pattern_marks import column, evenly_spaced, shortened
from invarlab_analysis.patterns import wording
from invarlab_analysis.patterns.courses import MAX_DETAILED, Courses, by_network
from invarlab_analysis.patterns.design import Design
from invarlab_analysis.patterns.wording import transition_cell, value, with_interval
from invarlab_analysis.populations.method import Results
from invarlab_analysis.report.sections import Grid, Plot, Section, listed

_MAX_FACETS = 19


def invariance_section(design: Design, courses: Courses, results: Results) -> Section:
    n, curves = len(design.identities), results.table("curves")
    legend = (
        f"Bands are 95% intervals over {n} identities. The vertical line is the onset, and the bar "
        "at the top its 95% bootstrap interval."
    )
    plots = []
    curves_of = by_network(curves)
    for name, course in courses.detailed():
        caption = (
            f"Invariance and accuracy by layer in {course.title}, against the pixels. {legend}"
        )
        plots.append(Plot(f"invariance-{name.stem}", invariance_figure(course), caption))
        rows = pd.concat([curves[curves["layer_index"] == 0], curves_of(name)])
        plots.append(_facets(design, course, rows, name.stem))
    for stem, heading, page, titles in courses.pages():
        drawing = all_invariance_figure(page, titles, heading)
        plots.append(
            Plot(f"all-invariance-{stem}", drawing, f"Invariance by layer; {heading}. {legend}")
        )

    pixels = courses.all[0].pixels.to_dict("records")
    start = (
        f"The pixels' invariance is {with_interval(pixels[0], 'invariance')}. "
        if pixels and pd.notna(pixels[0]["invariance"])
        else ""
    )
    if len(courses.all) <= MAX_DETAILED:
        finding = " ".join(map(_onset_sentence, courses.all))
    else:
        finding = (
            f"Where invariance stays above the pixels': {wording.outcomes(results.table('onset'))}."
        )
    method = (
        f"{wording.measures_method(design)} Accuracy is that of naming an identity by its nearest "
        "neighbour at the reference. The onset is the first layer from which invariance stays "
        f"above that of the pixels, with an interval from {design.spec.bootstraps:,} draws of "
        "identities. Layers whose differences between images cannot be resolved are left out; "
        "the table `invariance` gives each one's reason."
    )
    header = ["Network", "Resolved layers", "Onset", "Depth", "Last resolved layer's invariance"]
    cells = [
        [
            course.title,
            f"{course.layers['gap'].notna().sum()} of {len(course.layers)}",
            transition_cell(course.onset),
            value(course.onset["depth"]),
            _final(course),
        ]
        for course in courses.all
    ]
    return Section("Invariance by layer", start + finding, method, plots, Grid(header, cells))


def _facets(design: Design, course: Course, curves: pd.DataFrame, stem: str) -> Plot:
    n = len(course.layers)
    shown = [0, *(place + 1 for place in evenly_spaced(n, _MAX_FACETS))]
    panels = [
        (f"{rows['layer_index'].iloc[0]:.0f}: {rows['layer'].iloc[0]}", rows)
        for _, rows in curves[curves["layer_index"].isin(shown)].groupby("layer_index")
    ]
    which = f"{_MAX_FACETS} evenly spaced layers of the {n}" if n > _MAX_FACETS else "each layer"
    return Plot(
        f"layers-{stem}",
        curves_figure(panels, wording.level_axis(design), 5, shortened(course.title, 100)),
        f"Within and across similarity in {which} of {course.title}. Each panel has its own scale. "
        f"Bars are 95% t intervals over {len(design.identities)} identities.",
    )


def _final(course: Course) -> str:
    resolved = course.layers[course.layers["gap"].notna()].tail(1).to_dict("records")
    return with_interval(resolved[0], "invariance") if resolved else value(None)


def _onset_sentence(course: Course) -> str:
    onset = wording.transition_phrase(
        course.onset,
        "invariance stays above the pixels'",
        "invariance does not end above the pixels'",
    )
    defined = bool(pd.notna(course.onset["final_invariance"]))
    final = f"; it is {_final(course)} in {course.onset['final_layer']}" if defined else ""
    return f"In {course.title}, {onset}{final}."


def likeness_section(design: Design, courses: Courses, results: Results) -> Section:
    recorded = results.table("regions").set_index("region")
    shown = courses.regions[:MAX_REGIONS]
    ceilings = dict(zip(shown, column(recorded.loc[list(shown)], "likeness_ceiling"), strict=True))
    paired = courses.all[0].crossover is not None
    legend = f"Smoothed bands hold 95% of {design.spec.bootstraps:,} bootstrap refits."
    if paired:
        legend += " The dash-dotted line is the crossover, and the bar at the top its 95% interval."
    plots = [
        Plot(
            f"trajectories-{name.stem}",
            trajectories_figure(course, ceilings),
            f"Invariance, and raw and smoothed likeness to {listed(shown)}, in {course.title}. Raw "
            f"bands are 95% intervals over {len(design.identities)} identities. {legend}",
        )
        for name, course in courses.detailed()
    ]
    few = shown[:2] if paired else shown
    for stem, heading, page, titles in courses.pages():
        caption = f"Smoothed likeness to {listed(few)}; {heading}. {legend}"
        plots.append(
            Plot(
                f"all-trajectories-{stem}",
                all_trajectories_figure(page, titles, heading, few),
                caption,
            )
        )
    method = (
        "Likeness is, for each identity, Pearson's r between a layer's within and across values "
        f"and a region's, {'with' if design.spec.likeness_includes_reference else 'without'} the "
        "reference level. It ignores the size of the gap, so read it beside the invariance. The "
        "ceiling is estimated from the agreement between subjects. Trajectories are penalised "
        f"splines of up to {design.spec.basis_functions} basis functions, refitted on draws of "
        "identities."
    )
    if recorded["simulated"].any():
        method += " Likeness to a simulated region says nothing about any brain."
    if not paired:
        method += " A crossover needs regions named LOC and EVC, or `high_region` and `low_region`."
        return Section("Brain likeness", _best_likeness(courses), method, plots)
    method += (
        f" The crossover is the first layer from which the smoothed likeness to {few[0]} stays "
        f"above that to {few[1]}. With fewer than five layers it is read from the raw likeness."
    )
    finding, grid = _crossovers(courses, results.table("crossover"))
    return Section("Brain likeness and crossover", finding, method, plots, grid)


def _crossovers(courses: Courses, table: pd.DataFrame) -> tuple[str, Grid]:
    high, low = courses.regions[:2]
    rows = [(course.title, course.crossover) for course in courses.all if course.crossover]
    holds = f"likeness to {high} stays above that to {low}"
    fails = f"likeness to {high} does not end above that to {low}, so there is no crossover"
    if len(rows) <= MAX_DETAILED:
        finding = " ".join(
            f"In {title}, {wording.transition_phrase(row, holds, fails)}." for title, row in rows
        )
    else:
        finding = f"Where {holds}: {wording.outcomes(table)}."
    made_up = " (simulated)" * bool(table["simulated"].any())
    header = ["Network", f"Crossover{made_up}", "Depth", "Share never", "Share always"]
    cells = [
        [
            title,
            transition_cell(row),
            *(value(row[name]) for name in ("depth", "share_never", "share_always")),
        ]
        for title, row in rows
    ]
    return finding, Grid(header, cells)


def _best_likeness(courses: Courses) -> str:
    parts = []
    for region in courses.regions[:MAX_REGIONS]:
        rows = pd.concat([each.likeness[region].assign(title=each.title) for each in courses.all])
        if np.isnan(values := column(rows, "likeness")).all():
            parts.append(f"to {region} is undefined")
        else:
            best = rows.iloc[int(np.nanargmax(values))]
            parts.append(
                f"to {region} is {value(best['likeness'])}, in {best['layer']} of {best['title']}"
            )
    return f"The highest likeness {'; that '.join(parts)}."
