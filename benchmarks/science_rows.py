"""The rows that set invarlab against a lab's own scripts."""

import json
import os
import tracemalloc
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import trimesh

from benchmarks import baseline_statistics, baseline_stimuli, baseline_study
from benchmarks.baseline_statistics import Array
from benchmarks.harness import (
    CLASSES,
    TARGETS,
    PeakMemory,
    Row,
    finish,
    import_folder,
    published_unit_study,
    require,
    timed,
    warm_stack,
)
from invarlab.client import Json
from invarlab.lab import connect
from invarlab_analysis.stats.selectivity import selective_units
from invarlab_core.settings import usable_cores
from invarlab_core.specs.stimuli import Recipe
from invarlab_features.engine import Engine, Model, Readout
from invarlab_renderer.mesh import Mesh
from invarlab_renderer.scene import Scene, Viewpoint
from invarlab_renderer.stimuli.camera import camera_for
from invarlab_renderer.stimuli.raster import shaded

IDENTITIES = baseline_study.CHOSEN


def importing(folder: Path) -> Iterator[Row]:
    files = sorted(folder.rglob("*.off"))
    with warm_stack() as client:
        with PeakMemory() as memory:
            ours, collection = timed(lambda: import_folder(client, folder))
        classes = client.get(f"collections/{collection}")["summary"]["classes"]
    baseline, n_loaded = timed(lambda: sum(not trimesh.load(path).is_empty for path in files))
    n_imported = sum(each["n_identities"] for each in classes)
    agreement = require(n_imported == n_loaded, f"{n_imported} and {n_loaded} meshes")
    yield Row("zip, upload and import meshes", ours, baseline, 2, agreement, memory.bytes)


def stimuli(folder: Path) -> Iterator[Row]:
    azimuths, meshes = baseline_study.TUNING_AZIMUTHS, _meshes(folder)
    with warm_stack() as client:
        design = {"classes": CLASSES, "n_identities": IDENTITIES, "levels": azimuths}
        spec = design | {"collection": import_folder(client, folder)}
        with PeakMemory() as memory:
            ours, status = timed(lambda: finish(client, "stimulus-sets", spec))
    with baseline_stimuli.workers(usable_cores()) as pool:
        baseline, _ = timed(
            lambda: len(baseline_stimuli.render(meshes, [azimuths] * len(meshes), False, 0, pool))
        )
    sample = meshes[:: len(meshes) // 45]
    cameras = [camera_for(Recipe(), Scene(Viewpoint(at, 0), 1)) for at in (-45, 15)]
    close = baseline_stimuli.agreement(
        np.concatenate([baseline_stimuli.shaded_views(mesh, [-45, 15]) for mesh in sample]),
        np.stack([shaded(mesh, camera) for mesh in sample for camera in cameras]),
    ).within_one_level
    agreement = require(close > 0.99, f"{close:.2%} of shaded pixels within one grey level")
    work = f"{status['summary']['n_images']:,} finished stimuli"
    yield Row(work, ours, baseline, 4, agreement, memory.bytes)


def selectivity(folder: Path) -> Iterator[Row]:
    batches = Engine("auto", usable_cores()).responses(
        Model("alexnet_caffe", "random", 0),
        "auto",
        [selectivity_images(folder)],
        [Readout("relu5")],
    )
    responses = np.concatenate([batch for (batch,) in batches])
    intact, scrambled = np.arange(len(responses)).reshape(2, len(CLASSES), IDENTITIES)
    selective_units(responses[:, :64].copy(), intact, scrambled, 0.001)
    ours, found = timed(lambda: selective_units(responses, intact, scrambled, 0.001))
    # It has no process of its own, so its memory is the responses and what it allocates.
    tracemalloc.start()
    selective_units(responses, intact, scrambled, 0.001)
    n_bytes = responses.nbytes + tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    groups = responses.reshape(2, len(CLASSES), IDENTITIES, -1)
    baseline, expected = timed(
        lambda: baseline_statistics.selective_units(groups[0], groups[1], 0.001, usable_cores())
    )
    same = all(np.array_equal(found.unit[found.preferred == c], u) for c, u in enumerate(expected))
    agreement = require(same, f"{len(found.unit)} and {sum(map(len, expected))} units, one for one")
    yield Row("selective units, nine targets", ours, baseline, 50, agreement, n_bytes)


def study(folder: Path) -> Iterator[Row]:
    with warm_stack() as client, PeakMemory() as memory:
        scratch = Path(os.environ["INVARLAB_HOME"])
        spec = scratch / "spec.json"
        spec.write_text(json.dumps(published_unit_study(folder, [0])))
        ours, summary = timed(lambda: _run(spec, scratch / "out"))
        again, _ = timed(lambda: _run(spec, scratch / "out"))
        counts, ranges = (
            client.get(f"studies/{summary['id']}/tables/{name}")["items"]
            for name in ("selective_counts", "effective_range")
        )
    device, cores = summary["runtimes"]["alexnet_caffe"]["device"], usable_cores()
    with baseline_stimuli.workers(cores) as pool:
        baseline, findings = timed(
            lambda: baseline_study.run_study(folder, CLASSES, TARGETS, pool, cores, device)
        )
    # The two draw their own noise and azimuths, so they agree only as two samples do.
    n_units = {row["class"]: row["n_units"] for row in counts}
    extent = {row["class"]: row["extent"] for row in ranges if row["source"] == "responses"}
    agreement = require(
        all(0.6 < n_units[name] / findings.n_selective[name] < 1 / 0.6 for name in TARGETS)
        and abs(extent["toilet"] - findings.extent["toilet"]) <= 2 * baseline_study.STEP,
        "; ".join(
            f"{name}: {n_units[name]} and {findings.n_selective[name]} units, "
            f"{extent[name]:g} and {findings.extent[name]:g} degrees"
            for name in TARGETS
        ),
    )
    target = 2 if device == "cuda" else 4
    yield Row("one network, mesh files to report", ours, baseline, target, agreement, memory.bytes)
    yield Row("the same study again", again, None, 5, "", memory.bytes)


def _run(spec: Path, out: Path) -> Json:
    with connect(progress=False) as lab:
        (done := lab.run(spec)).download(out)
        return {"id": done.id, **done.summary}


@cache
def _meshes(folder: Path) -> list[Mesh]:
    files = (baseline_study.mesh_files(folder, name)[:IDENTITIES] for name in CLASSES)
    return [baseline_study.load_mesh(path) for paths in files for path in paths]


@cache
def selectivity_images(folder: Path) -> Array:
    meshes = _meshes(folder)
    azimuths = np.random.default_rng(0).uniform(-30, 30, (len(meshes), 1)).tolist()
    with baseline_stimuli.workers(usable_cores()) as pool:
        return baseline_stimuli.render(meshes, azimuths, True, 0, pool)
