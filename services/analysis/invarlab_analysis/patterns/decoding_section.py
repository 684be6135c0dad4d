"""The report's section on cross-level decoding."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from invarlab_analysis.figures.decoding import by_layer_figure, matrices_figure
from invarlab_analysis.figures.pattern_layers import Row
from invarlab_analysis.figures.pattern_marks import evenly_spaced
from invarlab_analysis.patterns import wording
from invarlab_analysis.patterns.courses import Courses, by_network
from invarlab_analysis.patterns.design import Design
from invarlab_analysis.patterns.wording import value, with_interval
from invarlab_analysis.populations.method import Results
from invarlab_analysis.report.decoding import MATRIX_CAPTION, decoding_method
from invarlab_analysis.report.sections import Grid, Plot, Section, listed

_MAX_NAMED = 6
_MAX_REGIONS = 11
_MAX_CURVES = 30
_LAYERS_SHOWN = 4


def decoding_section(design: Design, courses: Courses | None, results: Results) -> Section:
    summary = results.table("decoding_summary")
    depth = summary["layer_index"].astype(float)
    pixels = summary[depth == 0]
    named: list[tuple[str, Row]] = [("the pixels", row) for row in pixels.to_dict("records")]
    for region, rows in summary[depth.isna()].groupby("source", sort=False):
        named.append((str(region), _over_subjects(rows)))
    rows_of = by_network(summary)
    networks = [
        (course.title, rows_of(name))
        for name, course in (zip(courses.names, courses.all, strict=True) if courses else ())
    ]
    for title, rows in networks:
        last = pd.concat([rows[:1], rows[rows["across"].notna()]]).to_dict("records")[-1]
        named.append((f"layer {last['layer_index']:.0f} of {title}", last))

    plots = list(_matrices(design, courses, results.table("decoding")))
    if networks:
        caption = (
            "Accuracy by layer, as the mean over pairs of different levels and, where it is "
            "defined, within a level. Bands are 95% intervals."
            + f" The first {_MAX_CURVES} networks are shown."
            * (len(networks) > _MAX_CURVES)
        )
        drawing = by_layer_figure(networks[:_MAX_CURVES], pixels["across"].astype(float).mean())
        plots.insert(0, Plot("decoding-by-layer", drawing, caption))
    method = [
        "Patterns are scaled to mean 0 and length 1, as for a correlation.",
        decoding_method(summary["decoded"], summary["split"]),
        "A network is listed by its last resolved layer. A region has all its channels, and is the "
        "mean over its subjects, whose own intervals are in the table `decoding_summary`.",
    ]
    cells = [
        [
            name,
            str(row["decoded"]),
            *(with_interval(row, kind) for kind in ("same", "across")),
            value(row["chance"]),
        ]
        for name, row in named
    ]
    grid = Grid(["Source", "Decoded", "Same level", "Across levels", "Chance"], cells)
    return Section("Cross-level decoding", _finding(named), " ".join(method), plots, grid)


def _over_subjects(rows: pd.DataFrame) -> Row:
    first = rows.to_dict("records")[0]
    if len(rows) == 1:
        return first
    means = rows[["same", "across", "chance"]].astype(float).mean().to_dict()
    return {**dict.fromkeys(first), "decoded": listed(list(rows["decoded"].unique())), **means}


def _finding(named: list[tuple[str, Row]]) -> str:
    defined = [(name, row) for name, row in named if pd.notna(row["across"])]
    if not defined:
        return "Decoding across levels is undefined for every source."
    if many := len(defined) > _MAX_NAMED:
        defined.sort(key=lambda each: each[1]["across"])
    values = [f"{with_interval(row, 'across')} in {name}" for name, row in defined]
    chance = " or ".join(dict.fromkeys(value(row["chance"]) for _, row in defined))
    scores = f"runs from {values[0]} to {values[-1]}" if many else f"is {listed(values)}"
    return f"Trained at one level and tested at another, accuracy {scores}. Chance is {chance}."


def _matrices(design: Design, courses: Courses | None, cells: pd.DataFrame) -> Iterator[Plot]:
    axis, depth = wording.level_axis(design), cells["layer_index"].astype(float)
    levels = [axis.levels[at] for at in np.argsort(axis.places)]
    regions = [
        (str(name), rows) for name, rows in cells[depth.isna()].groupby("source", sort=False)
    ]
    pixels = [("Pixels", rows) for rows in [cells[depth == 0]] if len(rows)]
    more = f" The first {_MAX_REGIONS} regions are shown." * (len(regions) > _MAX_REGIONS)
    drawing = matrices_figure(regions[:_MAX_REGIONS] + pixels, levels, axis.label)
    yield Plot("decoding-baselines", drawing, MATRIX_CAPTION + more)
    rows_of = by_network(cells)
    for name, course in courses.detailed() if courses else ():
        layers = [rows for _, rows in rows_of(name).groupby("layer_index")]
        layers = [rows for rows in layers if rows["accuracy"].notna().any()]
        panels = [
            (f"{rows['layer_index'].iloc[0]:.0f}: {rows['layer'].iloc[0]}", rows)
            for rows in (layers[at] for at in evenly_spaced(len(layers), _LAYERS_SHOWN))
        ]
        if panels:
            drawing = matrices_figure(panels, levels, axis.label)
            yield Plot(
                f"decoding-{name.stem}", drawing, f"Layers of {course.title}. {MATRIX_CAPTION}"
            )
