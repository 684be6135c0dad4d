"""One layer's read-out as a file. Each format holds the same named arrays."""

import math
import struct
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invarlab_core.specs.features_study import FileFormat

STRIP_BYTES = 128 << 20


@dataclass(frozen=True)
class FeatureFile:
    ids: list[str]
    shape: tuple[int, int]
    dtype: str
    blocks: Callable[[], Iterator[NDArray[Any]]]
    """Consecutive rows of `responses`."""
    facts: dict[str, str | list[int]]


def _write_npz(content: FeatureFile, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in {"ids": content.ids, **content.facts}.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, np.array(value))
        with archive.open("responses.npy", "w", force_zip64=True) as file:
            header = {"descr": content.dtype, "fortran_order": False, "shape": content.shape}
            np.lib.format.write_array_header_1_0(file, header)
            for block in content.blocks():
                file.write(block.reshape(-1).view(np.uint8).data)


def _write_hdf5(content: FeatureFile, path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        for name, value in {"ids": content.ids, **content.facts}.items():
            file[name] = value
        responses, done = file.create_dataset("responses", content.shape, content.dtype), 0
        for block in content.blocks():
            responses[done : done + len(block)] = block
            done += len(block)


def _write_mat(content: FeatureFile, path: Path) -> None:
    from scipy.io import savemat

    # A cell array, since a matrix of characters would pad the shorter ids with spaces.
    arrays: dict[str, Any] = {"ids": np.array(content.ids, object), **content.facts}
    savemat(path, arrays, appendmat=False, oned_as="column")
    with path.open("ab") as file:
        # SciPy would hold the responses twice. They go by column, a strip of columns at a time.
        n_rows, n_columns = content.shape
        n_bytes = n_rows * n_columns * np.dtype(content.dtype).itemsize
        file.write(_mat_header(content, n_bytes))
        width = math.ceil(n_columns / math.ceil(n_bytes / STRIP_BYTES))
        room = np.empty((width, n_rows), content.dtype)
        for first in range(0, n_columns, width):
            strip, done = room[: n_columns - first], 0
            for block in content.blocks():
                strip[:, done : done + len(block)] = block[:, first : first + width].T
                done += len(block)
            file.write(strip.data)
        file.write(bytes(-n_bytes % 8))


def _mat_header(content: FeatureFile, n_bytes: int) -> bytes:
    """A version 5 matrix up to its values. Each element opens with its type and its length."""
    array_class, value_type = {"<f4": (7, 7), "<f8": (6, 9)}[content.dtype]
    flags = struct.pack("<4I", 6, 8, array_class, 0)
    shape = struct.pack("<4I", 5, 8, *content.shape)
    name = struct.pack("<2I16s", 1, len("responses"), b"responses")
    elements = flags + shape + name + struct.pack("<2I", value_type, n_bytes)
    return struct.pack("<2I", 14, len(elements) + n_bytes + -n_bytes % 8) + elements


FORMATS: dict[FileFormat, tuple[str, Callable[[FeatureFile, Path], None]]] = {
    "npz": (".npz", _write_npz),
    "hdf5": (".h5", _write_hdf5),
    "mat": (".mat", _write_mat),
}
