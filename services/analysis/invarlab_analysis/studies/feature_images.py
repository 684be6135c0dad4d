"""The steps that find preferred feature images by reverse correlation, and compare them."""

import io
import logging
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from invarlab_analysis.stats.arrays import Floats
from invarlab_analysis.stats.feature_mix import correlations, mixes
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.stimuli import read_images
from invarlab_analysis.studies.tasks import FeatureComparisonTask, FeatureImageTask
from invarlab_core.hashing import content_key
from invarlab_proto.features.v1 import features_pb2
from invarlab_proto.models import calling_features

log = logging.getLogger(__name__)


def find_feature_image(run: StepRun) -> Outcome:
    task, outcome = FeatureImageTask.of(run), Outcome()
    members = {key: units for key in task.networks if (units := _units(run, task, key))}
    history: list[float] = []
    if members:
        image, history = _iterate(run, task, members)
        np.save(file := io.BytesIO(), image)
        outcome.artifacts[task.artifact] = file.getvalue()
    columns = {
        "n_networks": len(members),
        "n_units": sum(map(len, members.values())),
        "first_response": history[0] if history else None,
        "last_response": history[-1] if history else None,
        "artifact": task.artifact if members else None,
        "note": None if members else "no units",
    }
    _record(outcome, "preferred_features", task, _group(task) | columns)
    return outcome


def _units(run: StepRun, task: FeatureImageTask, network_step: str) -> list[int]:
    (table,) = run.tables_of([network_step], "unit_types")
    wanted = {"layer": task.layer, "class": task.target, **_group(task)}
    rows = (dict(zip(table.columns, row, strict=True)) for row in table.rows)
    return [row["unit"] for row in rows if wanted.items() <= row.items()]


def _iterate(
    run: StepRun, task: FeatureImageTask, members: dict[str, list[int]]
) -> tuple[Floats, list[float]]:
    """The image, and the mean response of each iteration. Each is saved, so a later run goes on."""
    settings, networks = task.settings, [task.networks[key] for key in members]
    # Not the step's key: more iterations, or other analyses, go on from the same state.
    state = content_key(
        [network.model_dump() for network in networks],
        [task.layer, *members.values()],
        settings.model_dump(include={"gain", "start", "probes"}),
    )
    prefix = f"cache/feature_images/{state}"
    key = f"{prefix}/state.npz"
    image, history = np.full((task.size, task.size), settings.start), list[float]()
    run.hold({prefix: image.nbytes})
    with (
        suppress(FileNotFoundError),
        np.load(io.BytesIO(run.store.get(key))) as saved,
    ):
        if len(saved["history"]) <= settings.iterations:
            image, history = saved["image"], saved["history"].tolist()
            log.info("Resuming after iteration %d", len(history))

    request = features_pb2.RefineImageRequest(
        members=[
            features_pb2.Member(
                model=network.model_message, units=features_pb2.Units(indices=units)
            )
            for network, units in zip(networks, members.values(), strict=True)
        ],
        runtime=networks[0].runtime_message,
        layer=task.layer,
        probes=features_pb2.Probes(**settings.probes.model_dump()),
        gain=settings.gain,
    )
    with calling_features(run.settings) as (features, options):
        while len(history) < settings.iterations:
            run.advance(len(history) / settings.iterations)
            request.image = image.astype("<f8").tobytes()
            refined = features.RefineImage(request, **options)
            image = np.frombuffer(refined.image, "<f8").reshape(image.shape)
            history.append(refined.mean_response)
            np.savez(file := io.BytesIO(), image=image, history=history)
            run.store.put(key, file.getvalue())
    return image, history


def compare_feature_images(run: StepRun) -> Outcome:
    task, outcome = FeatureComparisonTask.of(run), Outcome()
    first = task.images[0]
    images = np.stack([read_feature_image(run, each.artifact, each.size) for each in task.images])
    (rows,) = task.shown.manifest(run).rows([first.target])
    stimuli = read_images(run, task.shown.stimuli, rows).reshape(*rows.shape, first.size**2, -1)
    for group, image in zip(task.images, images, strict=True):
        r = np.stack([correlations(level.mean(axis=-1), image.ravel()) for level in stimuli])
        columns = {
            "level": task.shown.views.levels,
            "n_images": r.shape[1],
            "mean_r": r.mean(axis=1),
            "sem_r": r.std(axis=1, ddof=1) / np.sqrt(r.shape[1]),
        }
        _record(outcome, "feature_correlations", group, _group(group) | columns)
    for blur in (0.0, first.settings.blur):
        whole, *parts = gaussian_filter(images, blur, axes=(1, 2)).reshape(len(images), -1)
        found = mixes(np.stack(parts), whole, first.settings.mix_steps)
        best = np.arange(len(found.r)) == np.argmax(np.nan_to_num(found.r, nan=-2))
        columns = dict(zip("abc", found.weights.T, strict=True))
        columns |= {"r": found.r, "best": best & np.isfinite(found.r)}
        _record(outcome, "feature_mixes", first, {"blur": blur, **columns})
    return outcome


def read_feature_image(run: StepRun, artifact: str | None, size: int) -> Floats:
    """Undefined throughout, for a group that has no units."""
    data = artifact and run.artifact(artifact)
    return np.load(io.BytesIO(data)) if data else np.full((size, size), np.nan)


def _group(task: FeatureImageTask) -> dict[str, Any]:
    kind = "invariant" if task.level is None else "specific"
    return {"type": kind, "preferred_level": task.level}


def _record(outcome: Outcome, table: str, task: FeatureImageTask, columns: dict[str, Any]) -> None:
    who = {"model": task.model, "seed": task.seed, "layer": task.layer, "class": task.target}
    outcome.tables.add(table, {**who, **columns, "stimulus_seed": task.stimulus_seed})
