"""Selectivity and invariance by layer."""

import math
from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style

MEASURES = {
    "n_selective": "Selective units",
    "n_invariant": "Invariant units",
    "invariant_share": "Invariant share",
    "selectivity_index": "Selectivity index",
    "invariance_index": "Invariance, 1 / s.d.",
    "relative_invariance_index": "Invariance, mean / s.d.",
}


def hierarchy_figure(
    rows: pd.DataFrame, layers: Sequence[str], targets: Sequence[str]
) -> style.Drawing:
    rows = rows.assign(depth=rows["layer"].map(layers.index))
    columns = {label: column for column, label in MEASURES.items()}

    def draw(label: str, stack: list[Axes]) -> None:
        (axes,) = stack
        for place, target in enumerate(targets):
            look = style.class_look(place) | {"markersize": 3, "label": f" {target}"}
            style.curve(axes, rows[rows["class"] == target], "depth", columns[label], **look)
        axes.set(title="", ylabel=label, xlim=(-0.3, len(layers) - 0.7))
        places = range(len(layers))[:: math.ceil(len(layers) / 12)]
        upright = len(places) * max(map(len, layers)) > 30
        axes.set_xticks(places, [layers[at] for at in places], rotation=90 * upright)

    return style.panels(list(columns), 1.7 + 0.04 * max(len(name) - 5 for name in layers), draw)
