"""npy and npz files."""

import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from invarlab_analysis.recordings.files.variables import ENTRY_COST, Budget, Node, Unread, plain


def read_npy(path: Path, budget: Budget) -> dict[str, Node]:
    with path.open("rb") as stream:
        return {"array": _array(stream, budget)}


def read_npz(path: Path, budget: Budget) -> dict[str, Node]:
    entries = {}
    with zipfile.ZipFile(path) as archive:
        budget.spend([len(archive.namelist()), ENTRY_COST])
        for name in archive.namelist():
            with archive.open(name) as stream:
                entries[name.removesuffix(".npy")] = _array(stream, budget)
    return entries


def _array(stream: IO[bytes], budget: Budget) -> Node:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        return Unread("it is pickled; save it as an array of numbers or of str")
    budget.spend(shape, dtype.itemsize)
    stream.seek(0)
    return plain(np.asarray(npy.read_array(stream, allow_pickle=False)))
