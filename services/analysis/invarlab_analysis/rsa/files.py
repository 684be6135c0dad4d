"""RDMs as HDF5 files in the layout of rsatoolbox, and as small pictures for the report."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import squareform

from invarlab_analysis.rsa.conditions import Conditions
from invarlab_analysis.rsa.measuring import Geometry
from invarlab_analysis.stats.arrays import Floats, mean_of_defined

_PREVIEW_SIDE = 200
_MEASURES = {"euclidean": "squared euclidean"}


def written(
    path: Path,
    geometries: Iterable[Geometry],
    conditions: Conditions,
    noun: str,
    about: Mapping[str, Any],
) -> Iterator[Geometry]:
    """Passes each on once it is in the file, so that no more than one need be in memory."""
    n_cells = len(conditions) * (len(conditions) - 1) // 2
    names, notes, distances = [], [], set()
    # From 1.8 on, the format has no limit of 64 kB on an attribute.
    with h5py.File(path, "w", libver=("v108", "latest")) as file:
        chunk = (1, min(max(n_cells, 1), 1 << 17))
        cells = file.create_dataset(
            "dissimilarities", (0, n_cells), float, maxshape=(None, None), chunks=chunk
        )
        for geometry in geometries:
            cells.resize(len(cells) + 1, axis=0)
            cells[-1] = geometry.rdm.values
            names.append(geometry.name)
            notes.append(geometry.note)
            distances.add(geometry.distance or "unknown")
            yield geometry
        file.attrs["dissimilarity_measure"] = ", ".join(
            sorted(_MEASURES.get(each, each) for each in distances)
        )
        described = {key: value for key, value in about.items() if value is not None}
        file.create_group("descriptors").attrs.update(described)
        _describe(file.create_group("rdm_descriptors"), {noun: names, "note": notes})
        labels = conditions.labels.dropna(axis=1, how="all")
        _describe(file.create_group("pattern_descriptors"), {k: list(labels[k]) for k in labels})


def _describe(group: h5py.Group, columns: Mapping[Any, Sequence[Any]]) -> None:
    """As attributes: rsatoolbox reads a dataset of text as ASCII."""
    for key, values in columns.items():
        texts = ["" if pd.isna(value) else str(value) for value in values]
        group.attrs.create(key, texts, dtype=h5py.string_dtype())


def stored_rdm(path: Path, place: int) -> Floats:
    with h5py.File(path) as file:
        return np.asarray(file["dissimilarities"][place])


def preview(rdm: Floats) -> NDArray[np.float32]:
    """A square picture without its diagonal. Neighbours in a large RDM are averaged."""
    square = squareform(rdm, checks=False)
    np.fill_diagonal(square, np.nan)
    step = math.ceil(len(square) / _PREVIEW_SIDE)
    square = np.pad(square, (0, -len(square) % step), constant_values=np.nan)
    side = len(square) // step
    blocks = square.reshape(side, step, side, step).swapaxes(1, 2).reshape(side, side, -1)
    return mean_of_defined(blocks).astype(np.float32)
