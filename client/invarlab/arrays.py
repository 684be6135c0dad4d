"""Result files as data frames and labelled arrays."""

import io
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from invarlab.errors import NotFoundError, SpecError

_CHOSEN_BY = ("model", "weights", "seed", "layer", "region", "subject")
_LISTED = 12


def frame_of(parquet: bytes) -> pd.DataFrame:
    """NumPy's types, except for integers and booleans with missing values, which stay such."""
    frame = pd.read_parquet(io.BytesIO(parquet), dtype_backend="numpy_nullable")
    types: dict[Any, Any] = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.StringDtype):
            types[name] = "str"
        elif column.dtype.kind == "f" or not column.hasnans:
            types[name] = column.dtype.type
    return frame.astype(types)


def rows_of_one_file(
    table: pd.DataFrame, where: Mapping[str, Any], swept: Sequence[str]
) -> pd.DataFrame:
    rows = table
    for column, value in where.items():
        if column not in table:
            raise SpecError(
                f"There is no column {column!r}. There are: {', '.join(table.columns)}."
            )
        matching = rows[rows[column].isna() if value is None else rows[column].isin([value])]
        if matching.empty:
            raise NotFoundError(f"There is no {column}={value!r}: {_choices(rows[column])}.")
        rows = matching
    labels = [column for column in swept if column in rows]
    if len(files := rows.drop_duplicates(["file", *labels])) > 1:
        columns = [column for column in (*_CHOSEN_BY, *labels) if column in files]
        varying = [files[each] for each in columns if files[each].nunique(dropna=False) > 1]
        raise SpecError(f"{len(files)} files fit. Choose: {'; '.join(map(_choices, varying))}.")
    return rows


def features_in(path: Path, manifest: pd.DataFrame) -> xr.DataArray:
    """(id, unit), or (id, other_id) for similarities. The manifest's columns label the ids."""
    with np.load(path) as file:
        ids, responses = file["ids"], file["responses"]
        facts = json.loads(str(file["provenance"]))
        facts["layer_shape"] = tuple(file["layer_shape"].tolist())
        readout = facts["readout"]
        is_chosen = "units" in file and not readout["projection"]
        across = {"unit": file["units"] if is_chosen else np.arange(responses.shape[1])}
    if readout["similarity"]:
        across = {"other_id": ids}
    described = manifest.drop_duplicates("id").set_index("id").loc[ids].dropna(axis=1, how="all")
    labels = {name: ("id", column.to_numpy()) for name, column in described.items()}
    return xr.DataArray(
        responses, labels | {"id": ids} | across, ("id", *across), facts["layer"], facts
    )


def rdms_in(path: Path, rows: pd.DataFrame) -> xr.DataArray:
    """(layer or subject, id, other_id), of those RDMs in the file that the rows name."""
    import h5py

    with h5py.File(path) as file:
        described = file["rdm_descriptors"].attrs
        noun = "layer" if "layer" in described else "subject"
        names, wanted = described[noun], set(rows[noun].fillna(""))
        places = [place for place, name in enumerate(names) if name in wanted]
        labels = {key: ("id", values) for key, values in file["pattern_descriptors"].attrs.items()}
        ids = labels["id"][1]
        with suppress(KeyError, ValueError):
            labels["level"] = ("id", pd.to_numeric(labels["level"][1]))
        above, below = np.triu_indices(len(ids), 1)
        squares = np.zeros((len(places), len(ids), len(ids)))
        for square, place in zip(squares, places, strict=True):
            square[above, below] = square[below, above] = file["dissimilarities"][place]
        facts = {**file["descriptors"].attrs, "measure": file.attrs["dissimilarity_measure"]}
        labels |= {noun: (noun, names[places]), "note": (noun, described["note"][places])}
    return xr.DataArray(squares, labels | {"other_id": ids}, (noun, "id", "other_id"), attrs=facts)


def _choices(column: "pd.Series[Any]") -> str:
    values = [None if pd.isna(each) else each for each in column.drop_duplicates().tolist()]
    more = ", ..." if len(values) > _LISTED else ""
    return f"{column.name} is one of {', '.join(map(repr, values[:_LISTED]))}{more}"
