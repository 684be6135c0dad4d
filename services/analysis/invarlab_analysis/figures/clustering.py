"""Embeddings of pixels and responses, and silhouettes against counts."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from invarlab_analysis.figures import style


def embedding_figure(
    embedding: pd.DataFrame, silhouettes: pd.DataFrame, classes: Sequence[str]
) -> style.Drawing:
    def draw(title: str, stack: list[Axes]) -> None:
        (axes,) = stack
        for place, name in enumerate(classes):
            look: dict[str, Any] = style.class_look(place) | {"linestyle": "", "markeredgewidth": 0}
            if title:
                rows = embedding[
                    (embedding["source"] == title.lower()) & (embedding["class"] == name)
                ]
                axes.plot(rows["x"], rows["y"], markersize=2.2, rasterized=True, **look)
                axes.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
            else:
                rows = silhouettes[silhouettes["class"] == name]
                axes.plot(
                    rows["silhouette"], rows["n_units"], markersize=4, label=f" {name}", **look
                )
                axes.set(xlabel="Silhouette", ylabel="Selective units")

    return style.panels(["Pixels", "Responses", ""], 2.4, draw)
