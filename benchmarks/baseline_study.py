"""One network of the published design, from mesh files to effective range, as a single script."""

from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh

from benchmarks import baseline_network, baseline_statistics, baseline_stimuli
from benchmarks.baseline_statistics import Array
from invarlab_renderer.mesh import Mesh

FACING_MINUS_Y = ("bed", "chair", "toilet")
CHOSEN, UNSEEN, STEP = 200, 50, 15
TUNING_AZIMUTHS = list(range(-90, 91, STEP))
CLASSIFICATION_AZIMUTHS = [-60, -30, 0, 30, 60]


@dataclass(frozen=True)
class Findings:
    n_selective: dict[str, int]
    n_invariant: dict[str, int]
    extent: dict[str, float]
    held_out_extent: dict[str, float]
    pixel_extent: dict[str, float]


def mesh_files(folder: Path, class_name: str) -> list[Path]:
    return sorted((folder / class_name).rglob("*.off"), key=lambda path: path.name)


def load_mesh(path: Path) -> Mesh:
    raw = trimesh.load_mesh(path, process=False)
    used = raw.vertices[np.unique(raw.faces)]
    low, high = used.min(axis=0), used.max(axis=0)
    x, y, z = ((raw.vertices - (low + high) / 2) / (np.linalg.norm(high - low) / 2)).T
    posed = (x, z, -y) if path.name.startswith(FACING_MINUS_Y) else (-y, z, -x)
    return Mesh(np.stack(posed, axis=1).astype(np.float32), raw.faces.astype(np.int32))


def run_study(
    folder: Path, classes: list[str], targets: list[str], pool: Executor, threads: int, device: str
) -> Findings:
    rng = np.random.default_rng(0)
    meshes = {
        name: list(pool.map(load_mesh, mesh_files(folder, name)[: CHOSEN + UNSEEN], chunksize=8))
        for name in classes
    }

    def views(name: str, identities: slice, azimuths: list[int]) -> Array:
        """(azimuths, identities, size, size)."""
        some, seed = meshes[name][identities], int(rng.integers(1 << 31))
        images = baseline_stimuli.render(some, [azimuths] * len(some), False, seed, pool)
        return images.reshape(len(some), len(azimuths), *images.shape[1:]).swapaxes(0, 1)

    def respond(images: Array, units: Array | None = None) -> Array:
        flat = images.reshape(-1, *images.shape[-2:])
        responses = baseline_network.responses(flat, 0, device=device, units=units)
        return responses.reshape(*images.shape[:-2], -1)

    both = np.empty((2, len(classes), CHOSEN, 43_264), np.float32)
    for place, name in enumerate(classes):
        azimuths = rng.uniform(-30, 30, (CHOSEN, 1)).tolist()
        images = baseline_stimuli.render(meshes[name][:CHOSEN], azimuths, True, place, pool)
        both[:, place] = respond(images).reshape(2, CHOSEN, -1)
    found = baseline_statistics.selective_units(both[0], both[1], 0.001, threads)
    selective = dict(zip(classes, found, strict=True))
    del both

    units = np.concatenate([selective[name] for name in targets])
    tuning, held_out, fronts = {}, {}, {}
    correlations: dict[str, dict[str, Array]] = {name: {} for name in targets}
    tuning_images = {name: views(name, slice(CHOSEN), TUNING_AZIMUTHS) for name in targets}
    for name in targets:
        fronts[name] = tuning_images[name][TUNING_AZIMUTHS.index(0)].reshape(CHOSEN, -1)
    for name in classes:
        images = (
            tuning_images[name] if name in targets else views(name, slice(CHOSEN), TUNING_AZIMUTHS)
        )
        tuning[name] = respond(images, units)
        held_out[name] = respond(views(name, slice(CHOSEN, None), TUNING_AZIMUTHS), units)
        for target in targets:
            pixels = images.reshape(*images.shape[:2], -1)
            correlations[target][name] = baseline_statistics.pixel_correlations(
                fronts[target], pixels
            )

    findings = Findings({name: len(selective[name]) for name in classes}, {}, {}, {}, {})
    for name in targets:
        images = views(name, slice(CHOSEN, None), CLASSIFICATION_AZIMUTHS)
        invariant, _ = baseline_statistics.unit_types(respond(images, selective[name]), 0.05)
        findings.n_invariant[name] = int(invariant.sum())
        own, place = np.isin(units, selective[name]), classes.index(name)
        seen, unseen = (np.stack([r[c][..., own] for c in classes]) for r in (tuning, held_out))
        pixels = np.stack([correlations[name][other] for other in classes])
        for extents, p in (
            (findings.extent, baseline_statistics.population_p(seen, place)),
            (findings.held_out_extent, baseline_statistics.population_p(seen, place, unseen)),
            (findings.pixel_extent, baseline_statistics.pixel_p(pixels, place)),
        ):
            extents[name] = baseline_statistics.extent(p, STEP, 0.05)
    return findings
