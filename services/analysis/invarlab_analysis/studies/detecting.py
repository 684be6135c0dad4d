"""The detection task, which networks and the step for raw pixels share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices
from invarlab_analysis.stats.detection import Split, accuracies, draw_split
from invarlab_analysis.stats.gram import centred_gram
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.shown import Manifest
from invarlab_analysis.studies.stimuli import read_images
from invarlab_analysis.studies.tasks import PixelDetectionTask
from invarlab_core.hashing import item_seed
from invarlab_core.specs.unit_design import UnitDesign


def image_rows(
    design: UnitDesign, detection: Manifest, distractors: Manifest, target: str
) -> tuple[Indices, Indices]:
    """(ranges, n) each: the target's rows in the detection set, and others' in the distractors."""
    others = distractors.rows([name for name in design.classes if name != target])
    # Identity by identity, so that cutting the list short leaves the classes balanced.
    others = others.transpose(1, 2, 0).reshape(len(design.levels.ranges), -1)
    if n_twins := design.scrambled_distractors:
        others = np.hstack([distractors.rows([target], scrambled=True)[0, :, :n_twins], others])
    return detection.rows([target])[0], others[:, : design.spec.detection.identities]


def draw_splits(design: UnitDesign, rng: np.random.Generator) -> list[Split]:
    settings, n_twins = design.spec.detection, design.scrambled_distractors
    return [
        draw_split(settings.identities, settings.train, n_twins, rng)
        for _ in range(settings.repeats)
    ]


def score_columns(
    design: UnitDesign, grams: Iterable[Floats], splits: list[Split]
) -> dict[str, Any]:
    """From the inner products for each split. With none, the accuracies are missing."""
    settings, ranges, varied = (
        design.spec.detection,
        design.levels.ranges,
        design.levels.varied_range,
    )
    labels, at = np.arange(2 * settings.identities) < settings.identities, ranges.index(varied)
    scores = [
        [accuracies(gram, labels, split, level, settings.c) for level in (at, 0)]
        for gram, split in zip(grams, splits, strict=False)
    ]
    first, second = np.mean(scores, axis=0) if scores else np.full((2, len(ranges)), np.nan)
    return {
        "train_range": [varied] + [0.0] * len(ranges),
        "test_range": [varied, *ranges],
        "accuracy": np.array([first[at], *second]),
    }


def detect_from_pixels(run: StepRun) -> Outcome:
    task, outcome = PixelDetectionTask.of(run), Outcome()
    design, sets = task.design, (task.shown["detection"], task.shown["distractors"])
    own, others = (shown.manifest(run) for shown in sets)
    seed = sets[0].seed
    for place, target in enumerate(design.targets):
        run.advance(place / len(design.targets))
        rows = zip(sets, image_rows(design, own, others, target), strict=True)
        images = np.concatenate([read_images(run, shown.stimuli, at) for shown, at in rows], axis=1)
        pixels = images.reshape(images.shape[0] * images.shape[1], -1)
        gram = centred_gram(np.array_split(pixels, 32, axis=1))
        splits = draw_splits(design, np.random.default_rng(item_seed(seed, "pixels", target)))
        who = {"model": None, "seed": None, "class": target, "units": "pixels"}
        rest = {"n_units": pixels.shape[1], "note": None, "layer": None, "stimulus_seed": seed}
        scores = score_columns(design, (gram for _ in splits), splits)
        outcome.tables.add("detection", who | scores | rest)
    return outcome
