"""Many networks at once, by training type and architecture."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from invarlab_analysis.figures.pattern_layers import Course
from invarlab_analysis.figures.pattern_marks import column, multiples, shortened
from invarlab_analysis.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    SKY,
    Drawing,
    legend_below,
)
from invarlab_analysis.stats.across_networks import estimate

_LOOKS = {
    "imagenet": {"color": BLUE, "marker": "o"},
    "random": {"color": ORANGE, "marker": "s"},
    "taskonomy": {"color": GREEN, "marker": "^"},
    "pretrained": {"color": PURPLE, "marker": "D"},
    "own": {"color": SKY, "marker": "v"},
}
_MAX_FAMILIES = 40


def by_depth_figure(by_training: Mapping[str, Sequence[Course]]) -> Drawing:
    groups = list(by_training.items())
    values = np.concatenate(
        [column(each.layers, "invariance") for _, group in groups for each in group]
    )

    def draw(place: int, axes: Axes) -> None:
        training, courses = groups[place]
        for course in courses:
            depth = column(course.layers, "layer_index") / len(course.layers)
            look = "-" if len(depth) > 1 else "."
            colour, alpha = _LOOKS[training]["color"], max(0.35, 1 / len(courses))
            axes.plot(
                depth, column(course.layers, "invariance"), look, c=colour, lw=0.6, alpha=alpha
            )
        pixels = np.array(courses[0].onset["pixel_invariance"], float).item()
        axes.axhline(pixels, color=INK, ls="--", lw=0.9, label="Pixels")
        axes.set(
            xlim=(0, 1.02),
            ylim=(np.nanmin(np.r_[values, pixels, 0]) - 0.05, np.nanmax(np.r_[values, 1]) + 0.03),
        )

    titles = [f"{training} (n = {len(courses)})" for training, courses in groups]
    return multiples(titles, 3, 1.9, ("Relative depth", "Invariance"), draw)


def survey_figure(models: pd.DataFrame, labels: Mapping[str, str]) -> Drawing:
    """A panel for each measure in `labels`, and a line of dots for each family of architectures."""
    trainings = list(dict.fromkeys(models["training"]))
    families = sorted(models["family"].value_counts().index[:_MAX_FAMILIES])
    places = {family: place + 1.6 for place, family in enumerate(families)}

    def draw(canvas: FigureBase) -> None:
        panels = canvas.subplots(1, len(labels), sharey=True, squeeze=False)[0]
        for axes, (measure, label) in zip(panels, labels.items(), strict=True):
            for place, training in enumerate(trainings):
                rows, look = models[models["training"] == training], _LOOKS[training]
                shift = 0.7 * ((place + 0.5) / len(trainings) - 0.5)
                y = rows["family"].map(places).to_numpy(float) + shift
                axes.plot(rows[measure], y, ls="", ms=3, alpha=0.7, mew=0, **look)
                mean = estimate(column(rows, measure))
                axes.plot(
                    mean.mean,
                    1.8 * shift,
                    ls="",
                    ms=5,
                    label=f"{training} (n = {len(rows)})",
                    **look,
                )
                axes.hlines(1.8 * shift, mean.ci_low, mean.ci_high, look["color"])
            axes.axhline(0.95, color=GREY, lw=0.5)
            axes.set_xlabel(label)
            values = np.r_[column(models, measure), 0, 1]
            axes.set_xlim(np.nanmin(values) - 0.05, np.nanmax(values) + 0.05)
        panels[0].set_yticks(
            [0, *places.values()], ["All (mean)", *(shortened(name, 24) for name in families)]
        )
        panels[0].set(ylim=(len(families) + 1.2, -0.9), ylabel="Architecture")
        legend_below(canvas)

    return Drawing(1.5 + 0.26 * len(families), draw)
