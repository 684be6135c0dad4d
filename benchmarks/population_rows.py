"""The rows for recordings, over REST. invarlab's time runs from a file on disk to its results."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from benchmarks import baseline_populations as baseline
from benchmarks.baseline_statistics import Array
from benchmarks.harness import PeakMemory, Row, empty_home, require, timed
from invarlab.client import Json
from invarlab.lab import Lab, connect
from invarlab.study import Study
from invarlab_core.settings import usable_cores

STIMULI, LAYERS, RSA_SUBJECTS, RSA_DRAWS = 92, 158, 15, 500
IDENTITIES, LEVELS, RUNS, VOXELS = list("abcdefgh"), [0, 45, 90, 135, 180], 8, 10_000


def rsa(_: Path) -> Iterator[Row]:
    cores, spawn = usable_cores(), multiprocessing.get_context("spawn")
    with _warm_lab(lambda folder, seed: _rsa_spec(folder, seed, 10, 2)) as (lab, folder):
        spec = _rsa_spec(folder, 0, STIMULI, LAYERS)
        with PeakMemory() as memory:
            ours, study = timed(lambda: _finished(lab, spec, folder))
        found = study.table("rsa_scores")
        files = [Path(spec[key][0]["path"]) for key in ("model_rdms", "recordings")]
        one_thread = patch.dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        with one_thread, ProcessPoolExecutor(cores, spawn) as pool:
            baseline.rsa(files[0], files[1], cores, pool, cores)
            theirs, plain = timed(lambda: baseline.rsa(files[0], files[1], RSA_DRAWS, pool, cores))
    error = np.maximum(
        np.abs(found["score"] - plain.by_layer).max(),
        np.abs(found[["ceiling_lower", "ceiling_upper"]].to_numpy() - plain.ceiling).max(),
    )
    # The two draw their own stimuli.
    errors = np.median(found["se"] / plain.errors)
    agreement = require(
        error < 1e-9 and abs(errors - 1) < 0.15,
        f"scores and ceilings within {error:.0e}; standard errors {errors:.2f} times rsatoolbox's",
    )
    work = f"RSA, {LAYERS} layers, {RSA_SUBJECTS} subjects, {RSA_DRAWS} draws"
    yield Row(work, ours, theirs, 2, agreement, memory.bytes)


def pattern_invariance(_: Path) -> Iterator[Row]:
    with _warm_lab(lambda folder, seed: _pattern_spec(folder, seed, 2, 20)) as (lab, folder):
        spec = _pattern_spec(folder, 0, 12, VOXELS)
        with PeakMemory() as memory:
            ours, study = timed(lambda: _finished(lab, spec, folder))
        _analysed(_betas(1, 2, 20), folder)
        theirs, plain = timed(lambda: _analysed(np.load(spec["recordings"][0]["path"]), folder))
        agreement = _same_invariance(study, plain)
    work = f"pattern invariance, {VOXELS:,} voxels, 12 subjects"
    yield Row(work, ours, theirs, 2, agreement, memory.bytes)


def recording_import(_: Path) -> Iterator[Row]:
    def small(folder: Path, seed: int) -> Json:
        return {"kind": "pattern_invariance", "recordings": [str(_table(folder, seed, 2, 20))]}

    with _warm_lab(small) as (lab, folder):
        path = _table(folder, 0, 6, VOXELS)
        with PeakMemory() as memory:
            ours, recording = timed(lambda: lab.add_recording(path))
        theirs, betas = timed(lambda: baseline.read_table(path))
        study = lab.run({"kind": "pattern_invariance", "recordings": [recording.id]})
        agreement = _same_invariance(study, _analysed(betas, folder))
        work = f"upload and import {path.stat().st_size / 1e6:.0f} MB of CSV"
    yield Row(work, ours, theirs, 2, agreement, memory.bytes)


@contextmanager
def _warm_lab(small: Callable[[Path, int], Json]) -> Iterator[tuple[Lab, Path]]:
    """Small studies, several at once, have its worker's processes load what the row needs."""
    with empty_home() as home, connect(progress=False) as lab:
        (folder := home.path / "inputs").mkdir()
        for study in [lab.submit(small(folder, seed)) for seed in range(1, 7)]:
            study.wait()
        yield lab, folder


def _finished(lab: Lab, spec: Json, folder: Path) -> Study:
    (study := lab.run(spec)).download(folder / "out")
    return study


def _rsa_spec(folder: Path, seed: int, n_stimuli: int, n_layers: int) -> Json:
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(n_stimuli, 20))

    def rdms(name: str, noises: Array) -> list[Json]:
        patterns = truth + noises[:, None, None] * rng.normal(size=(len(noises), *truth.shape))
        path = folder / f"{name}{seed}.npy"
        np.save(path, [pdist(each, "correlation") for each in patterns])
        return [{"path": str(path), "axes": ["subject", "pair"], "conditions": "stimulus_order"}]

    return {
        "kind": "rsa",
        "recordings": rdms("region", np.ones(RSA_SUBJECTS)),
        "model_rdms": rdms("layers", np.linspace(3, 0.5, n_layers)),
        "bootstrap": {"over": "stimuli", "draws": RSA_DRAWS},
    }


def _betas(seed: int, n_subjects: int, n_voxels: int) -> Array:
    """(subjects, identities, levels, runs, voxels), half invariant and noisy enough for errors."""
    rng, shape = np.random.default_rng(seed), (n_subjects, len(IDENTITIES), len(LEVELS), RUNS)
    betas = 7 * rng.standard_normal((*shape, n_voxels), np.float32)
    betas += rng.standard_normal((*shape[:3], 1, n_voxels), np.float32)
    betas += rng.standard_normal((*shape[:2], 1, 1, n_voxels), np.float32)
    return betas


def _pattern_spec(folder: Path, seed: int, n_subjects: int, n_voxels: int) -> Json:
    np.save(path := folder / f"betas{seed}.npy", _betas(seed, n_subjects, n_voxels))
    axes = ["subject", "identity", "level", "run", "channel"]
    recording = {"path": str(path), "axes": axes, "identities": IDENTITIES, "levels": LEVELS}
    return {"kind": "pattern_invariance", "recordings": [recording]}


def _table(folder: Path, seed: int, n_subjects: int, n_voxels: int) -> Path:
    rows = pd.MultiIndex.from_product([range(n_subjects), IDENTITIES, LEVELS, range(RUNS)])
    values = _betas(seed, n_subjects, n_voxels).reshape(-1, n_voxels)
    line = ",".join(["%s"] * rows.nlevels + ["%.5f"] * n_voxels) + "\n"
    with (path := folder / f"table{seed}.csv").open("w") as file:
        print(*baseline.LABELS, *(f"v{at}" for at in range(n_voxels)), sep=",", file=file)
        file.writelines(line % (*row, *own.tolist()) for row, own in zip(rows, values, strict=True))
    return path


def _analysed(betas: Array, folder: Path) -> baseline.Invariance:
    return baseline.pattern_invariance(betas, 1000, folder / "baseline.png", usable_cores())


def _same_invariance(study: Study, plain: baseline.Invariance) -> str:
    (value,) = study.table("invariance")["invariance"]
    accuracy = study.table("decoding_summary")["across"].mean()
    return require(
        abs(value - plain.value) < 1e-5 and abs(accuracy - plain.accuracy) < 1e-3,
        f"invariance {value:.6f} and {plain.value:.6f}; "
        f"decoding across levels {accuracy:.4f} and {plain.accuracy:.4f}",
    )
