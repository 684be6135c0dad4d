"""NIfTI betas, a volume for each pattern, read inside a mask."""

import gzip
import math
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Image
from nibabel.nifti2 import Nifti2Image

from invarlab_analysis.recordings.files.variables import Array, Budget
from invarlab_analysis.recordings.name_index import some
from invarlab_analysis.stats.arrays import Floats
from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import require_within

GZIP = b"\x1f\x8b"
_SAME_PLACE_MM = 1e-3


def nifti_version(head: bytes) -> type[Nifti1Image] | None:
    if head[344:348] == b"n+1\0":
        return Nifti1Image
    return Nifti2Image if head[4:8] == b"n+2\0" else None


def read_nifti(
    path: Path, mask_path: Path, names: dict[int, str], limits: Limits
) -> Iterator[tuple[str | None, Floats, list[str]]]:
    """Each region's name, its values as (volumes, voxels), and its voxels as "i,j,k"."""
    with _opened(path, "it", limits) as betas, _opened(mask_path, "its mask", limits) as mask:
        _require_same_grid(betas, mask)
        Budget(limits).spend(mask.shape)
        marks = np.nan_to_num(np.asarray(mask.dataobj)).reshape(mask.shape[:3])
        regions = _regions(marks, names)
        volumes = list(np.ndindex(betas.shape[3:]))
        Budget(limits).spend([len(volumes), sum(len(voxels) for voxels in regions.values())])
        values = {name: np.empty((len(volumes), len(voxels))) for name, voxels in regions.items()}
        # One volume at a time, so that only what the mask keeps is held.
        for row, index in enumerate(volumes):
            volume = np.asarray(betas.dataobj[(..., *index)])
            for name, voxels in regions.items():
                values[name][row] = volume[tuple(voxels.T)]
    for name, voxels in regions.items():
        yield name, values[name], [f"{i},{j},{k}" for i, j, k in voxels.tolist()]


@contextmanager
def _opened(path: Path, noun: str, limits: Limits) -> Iterator[Nifti1Image]:
    with path.open("rb") as file:
        stream: BufferedIOBase = (
            gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
        )
        if (version := nifti_version(stream.read(348))) is None:
            raise InputError(f"{noun} is not a .nii or .nii.gz file. Unpack or convert it.")
        stream.seek(0)
        image = version.from_stream(stream)
        shape, dtype = image.shape, image.get_data_dtype()  # type: ignore[no-untyped-call]
        if len(shape) < 3 or sum(size > 1 for size in shape[3:]) > 1 or dtype.kind not in "iuf":
            raise InputError(f"{noun} must hold real numbers in 3 or 4 dimensions, not {shape}.")
        require_within(math.prod(shape) * dtype.itemsize, "bytes", limits, "max_unpacked_bytes")
        yield image


def _require_same_grid(betas: Nifti1Image, mask: Nifti1Image) -> None:
    if mask.shape[:3] != betas.shape[:3] or math.prod(mask.shape[3:]) > 1:
        raise InputError(
            f"its volumes have the shape {betas.shape[:3]}, and its mask {mask.shape}. "
            "Resample the mask to one volume on the grid of the betas."
        )
    if not np.allclose(betas.affine, mask.affine, rtol=0, atol=_SAME_PLACE_MM):
        raise InputError(
            "its mask has another affine, so the same voxel is another place in the brain. "
            "Resample the mask to the grid of the betas."
        )


def _regions(marks: Array, names: dict[int, str]) -> dict[str | None, Array]:
    present = np.unique(marks[marks != 0]).tolist()
    if not present:
        raise InputError("its mask is empty.")
    if not names:
        if len(present) > 1:
            raise InputError(
                f"its mask has the values {some(f'{value:g}' for value in present)}. Name each "
                "region's value in `mask_regions`, or threshold the mask."
            )
        return {None: np.argwhere(marks != 0)}
    if absent := sorted(names.keys() - set(present)):
        raise InputError(f"no voxel of its mask has the value {absent[0]}. See `mask_regions`.")
    if any(value != round(value) for value in present):
        raise InputError("its mask has fractions. Resample it by the nearest neighbour.")
    return {
        region: np.argwhere(np.isin(marks, [value for value in names if names[value] == region]))
        for region in dict.fromkeys(names.values())
    }
