"""The rows on large meshes, large and small images, and a set's download."""

import os
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from benchmarks import baseline_files, baseline_stimuli
from benchmarks.baseline_files import Pixels
from benchmarks.baseline_study import TUNING_AZIMUTHS
from benchmarks.harness import (
    TARGETS,
    PeakMemory,
    Row,
    finish,
    import_folder,
    require,
    timed,
    warm_stack,
)
from invarlab.client import Client, Json
from invarlab_core.settings import usable_cores
from invarlab_core.specs.collection import NO_CLASS

MESH_FORMATS = ("glb", "obj", "off", "ply", "stl")
UPRIGHT = {"orientation": {"up": "+Y", "front": "+Z"}}
PHOTOGRAPHS = [(4000, 3000), (6000, 4000)]
# The work, the files' suffixes and sizes, and their number.
IMAGE_SETS = [
    ("40 JPEGs of 12 and 24 megapixels", ["jpg"], PHOTOGRAPHS, 40),
    ("8 PNGs of 12 and 24 megapixels", ["png"], PHOTOGRAPHS, 8),
    ("10,000 images of 64 pixels", ["jpg", "png"], [(64, 64)], 10_000),
]


def large_meshes(_: Path) -> Iterator[Row]:
    design = {"classes": [NO_CLASS], "n_identities": len(MESH_FORMATS), "levels": TUNING_AZIMUTHS}
    with tempfile.TemporaryDirectory() as scratch, warm_stack() as client:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        few, files = _save_rings(small, 10), _save_rings(large, 1000)
        import_folder(client, small, **UPRIGHT)  # loads the kernels of each format
        with PeakMemory() as memory:
            importing, collection = timed(lambda: import_folder(client, large, **UPRIGHT))
            spec = design | {"collection": collection}
            rendering, status = timed(lambda: finish(client, "stimulus-sets", spec))
        manifest = client.get(f"stimulus-sets/{status['id']}/tables/manifest")["items"]
        with baseline_stimuli.workers(usable_cores()) as pool:
            list(pool.map(baseline_files.count_faces, few * usable_cores()))
            loading, n_faces = timed(lambda: list(pool.map(baseline_files.count_faces, files)))
            render = partial(baseline_files.stimuli_of, azimuths=TUNING_AZIMUTHS)
            whole = timed(lambda: list(pool.map(render, files)))[0]
        views = baseline_stimuli.shaded_views(baseline_files.load_mesh(files[0]), TUNING_AZIMUTHS)
    areas = np.reshape([row["object_area"] for row in manifest], (len(files), -1))
    error = np.abs(areas / (views > 0).mean(axis=(1, 2)) - 1).max()
    agreement = require(error < 0.005, f"every view's area within {error:.2%}")
    work = f"import {min(n_faces):,} faces in each of five formats"
    yield Row(work, importing, loading, 2, "", memory.bytes)
    ours = importing + rendering
    yield Row("the same, and 13 finished views of each", ours, whole, 2, agreement, memory.bytes)


def images(_: Path) -> Iterator[Row]:
    with warm_stack() as client:
        for work, suffixes, sizes, count in IMAGE_SETS:
            with tempfile.TemporaryDirectory() as scratch:
                save = partial(_save_picture, Path(scratch), suffixes, sizes)
                with ThreadPoolExecutor(usable_cores()) as threads:
                    files = list(threads.map(save, range(count)))
                yield _resizing(client, f"import and resize {work}", files)


def export(_: Path) -> Iterator[Row]:
    design = {"classes": TARGETS, "n_identities": 150, "levels": TUNING_AZIMUTHS}
    with tempfile.TemporaryDirectory() as scratch, warm_stack() as client:
        status = finish(client, "stimulus-sets", design | {"collection": "builtin:furniture"})
        stored, zips = _stored_pixels(status), [Path(scratch, name) for name in ("ours", "theirs")]
        with PeakMemory() as memory:
            path = f"stimulus-sets/{status['id']}/images.zip"
            ours = timed(lambda: client.download(path, zips[0]))[0]
        with baseline_stimuli.workers(usable_cores()) as pool:
            baseline = timed(lambda: baseline_files.zip_pngs(stored, zips[1], pool))[0]
        same = all(np.array_equal(_unzipped(each), stored) for each in zips)
        sizes = " and ".join(f"{each.stat().st_size / 1e6:.0f}" for each in zips)
    agreement = require(same, f"the same pixels, in {sizes} MB")
    yield Row(
        f"{len(stored):,} stimuli as a zip of PNGs", ours, baseline, 2, agreement, memory.bytes
    )


def _resizing(client: Client, work: str, files: list[Path]) -> Row:
    def show() -> Json:
        return finish(
            client, "stimulus-sets", {"collection": import_folder(client, files[0].parent)}
        )

    with PeakMemory() as memory:
        ours, status = timed(show)
    with baseline_stimuli.workers(usable_cores()) as pool:
        baseline_files.resized(files[:1] * usable_cores(), pool)
        baseline, expected = timed(lambda: baseline_files.resized(files, pool))
    pairs = zip(_stored_pixels(status), expected, strict=True)
    agreement = require(all(np.array_equal(*pair) for pair in pairs), "the same pixels")
    return Row(work, ours, baseline, 2, agreement, memory.bytes)


def _save_rings(folder: Path, sections: int) -> list[Path]:
    """A dented ring of sections x sections faces, in each format."""
    ring = trimesh.creation.torus(1, 0.4, sections, sections // 2)
    ring.vertices *= 1 + 0.05 * np.sin(9 * np.roll(ring.vertices, 1, axis=1))
    folder.mkdir()
    files = [folder / f"{suffix}.{suffix}" for suffix in MESH_FORMATS]
    for file in files:
        ring.export(file)
    return files


def _save_picture(
    folder: Path, suffixes: list[str], sizes: list[tuple[int, int]], number: int
) -> Path:
    """Smooth colours under a sensor's grain, which compress about as a photograph does."""
    rng, (width, height) = np.random.default_rng(number), sizes[number % len(sizes)]
    coarse = rng.integers(0, 200, (height // 40 + 4, width // 40 + 4, 3), np.uint8)
    smooth = np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR))
    file = folder / f"{number}.{suffixes[number % len(suffixes)]}"
    grain = rng.integers(0, 14, (height, width, 1), np.uint8)
    Image.fromarray(smooth + grain).save(file, quality=92, compress_level=1)
    return file


def _stored_pixels(status: Json) -> Pixels:
    store = Path(os.environ["INVARLAB_HOME"], "store")
    shards = sorted(store.glob(f"*/cache/stimuli/{status['summary']['key']}/*.npy"))
    return np.concatenate([np.load(shard, mmap_mode="r")["pixels"] for shard in shards])


def _unzipped(file: Path) -> Pixels:
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if name.endswith(".png")]
        return np.stack([np.asarray(Image.open(archive.open(name))) for name in names])
