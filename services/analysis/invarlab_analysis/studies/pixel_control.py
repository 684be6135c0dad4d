"""The step that measures the effective range of raw pixels, once for all networks."""

import numpy as np

from invarlab_analysis.stats.pixels import paired_correlations, pixel_curves
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.ranges import curve_rows, range_row
from invarlab_analysis.studies.stimuli import read_images
from invarlab_analysis.studies.tasks import PixelTask
from invarlab_core.shards import SHARD_IMAGES, read_shard


def run_pixel_control(run: StepRun) -> Outcome:
    task = PixelTask.of(run)
    shown, axis, keys = task.shown, task.shown.axis, task.shown.stimuli.shard_keys
    manifest, classes = shown.manifest(run), shown.views.classes
    rows = manifest.rows(classes)

    # (identities, targets): the rows of the images at the reference level.
    reference_rows = manifest.rows(task.targets)[:, axis.levels.index(axis.reference)].T.ravel()
    # This also restores any evicted shard that the loop below reads.
    references = read_images(run, shown.stimuli, reference_rows)

    # Every image meets each target's reference image of the same identity number.
    identity = np.zeros(len(manifest.ids), np.int64)
    identity[rows] = np.arange(shown.views.n_identities)
    pairs = identity[:, None] * len(task.targets) + np.arange(len(task.targets))
    correlations = np.empty(pairs.shape)
    for shard, key in enumerate(keys):
        images = read_shard(run.store, key)
        here = slice(shard * SHARD_IMAGES, (shard + 1) * SHARD_IMAGES)
        if images["id"].tolist() != manifest.ids[here]:
            raise ValueError(f"The images of {key} are not those of the manifest")
        correlations[here] = paired_correlations(images["pixels"], references, pairs[here])
        run.advance(shard / len(keys))

    outcome = Outcome()
    for column, target in enumerate(task.targets):
        curves = pixel_curves(correlations[rows, column], classes.index(target))
        for table, columns in (
            ("effective_range", range_row("pixels", curves, None, axis, task.settings.alpha)),
            ("range_curves", curve_rows("pixels", curves, axis)),
        ):
            outcome.tables.add_without_network(table, target, columns, shown.seed)
    return outcome
