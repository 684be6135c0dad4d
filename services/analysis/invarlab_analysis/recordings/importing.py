"""Reads a recording in whichever format its first bytes show."""

import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import h5py
import numpy as np
import pandas as pd
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError
from scipy.io.matlab import MatReadError

from invarlab_analysis.recordings.arrays import array_blocks
from invarlab_analysis.recordings.blocks import Block, Findings
from invarlab_analysis.recordings.files.hdf5_files import read_hdf5
from invarlab_analysis.recordings.files.matlab_files import read_matlab
from invarlab_analysis.recordings.files.nifti_files import GZIP, nifti_version, read_nifti
from invarlab_analysis.recordings.files.numpy_files import read_npy, read_npz
from invarlab_analysis.recordings.files.variables import Budget, flatten
from invarlab_analysis.recordings.label_sources import rows_by_id
from invarlab_analysis.recordings.parts import make_parts
from invarlab_analysis.recordings.recording import Recording
from invarlab_analysis.recordings.simulation import simulate, simulated_shape
from invarlab_analysis.recordings.summary import summarise
from invarlab_analysis.recordings.tables import label_table, table_blocks
from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.recording import RecordingSpec

OpenUpload = Callable[[str], Path]
_ARRAY_READERS = {"npy": read_npy, "npz": read_npz, "mat": read_matlab, "hdf5": read_hdf5}
_NOT_FOR = {
    "table": ["mask", "variable", "conditions", "identities", "levels", "regions", "subjects"],
    "nifti": ["variable", "axes", "label_variables", "ignore", "identities", "levels", "regions"],
}
# What the libraries raise for a file that is cut short or garbled.
_DAMAGED = (
    *(OSError, ValueError, EOFError, KeyError, TypeError, RuntimeError, SyntaxError, TokenError),
    *(zipfile.BadZipFile, zlib.error, struct.error, MatReadError, HeaderDataError, WrapStructError),
)


def read_recording(
    spec: RecordingSpec, open_upload: OpenUpload, limits: Limits, threads: int = 1
) -> tuple[Recording, dict[str, Any]]:
    """The recording, and a summary of what was understood."""
    name = spec.name or ("simulation" if spec.simulate else "recording")
    found = Findings()
    try:
        if spec.simulate:
            patterns, channels = simulated_shape(spec.simulate)
            Budget(limits).spend([patterns, max(channels, 50)])  # Labels take room too.
            recording, found.format = simulate(spec.simulate, name), "simulation"
        else:
            recording = _read_file(spec, name, open_upload, limits, found, threads)
    except InputError as error:
        if str(error).startswith((f"{name},", f"{name} ")):
            raise
        raise InputError(f"{name}: {error}", error.field) from error
    return recording, summarise(recording, found)


def _read_file(
    spec: RecordingSpec,
    name: str,
    open_upload: OpenUpload,
    limits: Limits,
    found: Findings,
    threads: int,
) -> Recording:
    path = open_upload(str(spec.upload))
    found.format = _format(path)
    for key in _NOT_FOR.get(found.format, ["mask"]):
        if getattr(spec, key):
            raise InputError(f"`{key}` does not apply to a {found.format} file. Leave it out.", key)
    table = label_table(open_upload(spec.labels), name, limits, found) if spec.labels else None
    if found.format == "table":
        blocks = table_blocks(path, name, spec, limits, found, threads)
        blocks = blocks if table is None else [_described(block, table) for block in blocks]
    elif found.format == "nifti":
        if not spec.mask:
            raise InputError("NIfTI betas need a `mask` of the region.", "mask")
        blocks = _nifti_blocks(path, open_upload(spec.mask), spec, table, limits, found)
    else:
        with _as_input_error(found.format):
            variables = flatten(_ARRAY_READERS[found.format](path, Budget(limits)))
        measure = variables.get("dissimilarity_measure")
        if not spec.measure and isinstance(measure, np.ndarray) and measure.size == 1:
            spec = spec.model_copy(update={"measure": str(measure.item())[:255]})
            found.used["measure"] = "dissimilarity_measure"
        blocks = array_blocks(variables, spec, table, limits, found)
    return Recording(
        name, False, make_parts(blocks, name, spec, found), spec.conditions == "stimulus_order"
    )


@contextmanager
def _as_input_error(file_format: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        raise InputError(
            f"this {file_format} file is damaged ({str(error)[:200]}). Save it again."
        ) from error


def _format(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(512)
    if head.startswith(b"\x93NUMPY"):
        return "npy"
    if head.startswith(b"PK\x03\x04"):
        with _as_input_error("zip"), zipfile.ZipFile(path) as archive:
            return "npz" if all(name.endswith(".npy") for name in archive.namelist()) else "table"
    if h5py.is_hdf5(path):
        return "hdf5"
    if head[124:128] in (b"\0\1IM", b"\1\0MI"):
        return "mat"
    if head.startswith(GZIP) or nifti_version(head):
        return "nifti"
    if head.startswith((b"\x80", b"\xd0\xcf")):
        raise InputError("pickles and xls files are not read. Save it as npz, xlsx or CSV.")
    return "table"


def _described(block: Block, table: pd.DataFrame) -> Block:
    if "id" not in block.labels or set(block.labels) & set(table) - {"id"}:
        raise InputError("`labels` can only add other columns to a table that has an `id`.")
    added = rows_by_id(table, block.labels["id"].tolist()).set_axis(block.labels.index)
    return replace(block, labels=block.labels.join(added))


def _nifti_blocks(
    path: Path,
    mask: Path,
    spec: RecordingSpec,
    table: pd.DataFrame | None,
    limits: Limits,
    found: Findings,
) -> list[Block]:
    with _as_input_error("NIfTI"):
        regions = list(read_nifti(path, mask, spec.mask_regions, limits))
    spec, blocks = spec.model_copy(update={"axes": ["condition", "channel"]}), []
    for region, values, voxels in regions:
        # FSL and AFNI write 0 where SPM writes NaN, and shared zeros would inflate correlations.
        unmeasured = ~values.any(axis=0)
        names = np.array(voxels)
        title = f"region {region!r}" if region else "the mask"
        count, examples = int(unmeasured.sum()), names[unmeasured].tolist()
        found.mask(title, "channels", "0 in every volume", count, examples)
        if unmeasured.all():
            raise InputError(f"every voxel of {title} is 0 in every volume.")
        (block,) = array_blocks({"betas": values[:, ~unmeasured]}, spec, table, limits, found)
        labels = block.labels.assign(region=region) if region else block.labels
        blocks.append(Block(labels, block.values, names[~unmeasured].tolist()))
    return blocks
