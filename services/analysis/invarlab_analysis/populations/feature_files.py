"""One layer's read-out as a file. Each format holds the same named arrays."""

import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invarlab_core.specs.features_study import FileFormat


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

    responses, done = np.empty(content.shape, content.dtype, order="F"), 0
    for block in content.blocks():
        responses[done : done + len(block)] = block
        done += len(block)
    # A cell array, since a matrix of characters would pad the shorter ids with spaces.
    arrays: dict[str, Any] = {"ids": np.array(content.ids, object), "responses": responses}
    savemat(path, arrays | content.facts, appendmat=False, oned_as="column")


FORMATS: dict[FileFormat, tuple[str, Callable[[FeatureFile, Path], None]]] = {
    "npz": (".npz", _write_npz),
    "hdf5": (".h5", _write_hdf5),
    "mat": (".mat", _write_mat),
}
