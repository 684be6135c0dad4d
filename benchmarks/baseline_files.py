"""Reading and writing files as a lab would, with trimesh and Pillow, on a pool of processes."""

import io
import zipfile
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import trimesh
from numpy.typing import NDArray
from PIL import Image

from benchmarks import baseline_stimuli
from invarlab_renderer.mesh import Mesh

Pixels = NDArray[np.uint8]


def load_mesh(path: Path) -> Mesh:
    """For files that are upright already."""
    raw = trimesh.load_mesh(path, process=False)
    low, high = raw.vertices.min(axis=0), raw.vertices.max(axis=0)
    unit = (raw.vertices - (low + high) / 2) / (np.linalg.norm(high - low) / 2)
    return Mesh(unit.astype(np.float32), raw.faces.astype(np.int32))


def count_faces(path: Path) -> int:
    return len(load_mesh(path).faces)


def stimuli_of(path: Path, azimuths: Sequence[float]) -> Pixels:
    made = baseline_stimuli.stimuli(load_mesh(path), azimuths, False, np.random.SeedSequence(0))
    return np.asarray(made[0])


def resized(paths: Sequence[Path], pool: Executor) -> list[Pixels]:
    return list(pool.map(_resized, paths, chunksize=len(paths) // 200 + 1))


def zip_pngs(images: Pixels, target: Path, pool: Executor) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        for number, data in enumerate(pool.map(_png, images, chunksize=32)):
            archive.writestr(f"{number}.png", data)


def _resized(path: Path) -> Pixels:
    return np.asarray(Image.open(path).resize((224, 224), Image.Resampling.BILINEAR))


def _png(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
