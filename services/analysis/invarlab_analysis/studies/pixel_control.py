"""The step that measures the effective range of raw pixels, once for all networks."""

import numpy as np

from invarlab_analysis.stats.pixels import paired_correlations, pixel_curves
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.ranges import curve_rows, range_row
from invarlab_analysis.studies.stimuli import read_images, read_manifest
from invarlab_analysis.studies.tasks import PixelTask
from invarlab_core.shards import SHARD_IMAGES, read_shard


def run_pixel_control(run: StepRun) -> Outcome:
    task = PixelTask.of(run)
    design, keys = task.stimuli.design, task.stimuli.shard_keys
    manifest = read_manifest(run, task.stimuli)
    rows = manifest.rows(design.classes)

    # (identities, targets): the rows of the front views.
    front_rows = manifest.rows(task.targets)[:, task.settings.azimuths.index(0)].T.ravel()
    # This also restores any evicted shard that the loop below reads.
    fronts = read_images(run, task.stimuli, front_rows)

    # Every image meets each target's front view of the same identity number.
    identity = np.empty(design.n_images, np.int64)
    identity[rows] = np.arange(design.n_identities)
    pairs = identity[:, None] * len(task.targets) + np.arange(len(task.targets))
    correlations = np.empty(pairs.shape)
    for shard, key in enumerate(keys):
        images = read_shard(run.store, key)
        here = slice(shard * SHARD_IMAGES, (shard + 1) * SHARD_IMAGES)
        if images["id"].tolist() != manifest.ids[here]:
            raise ValueError(f"The images of {key} are not those of the manifest")
        correlations[here] = paired_correlations(images["pixels"], fronts, pairs[here])
        run.advance(shard / len(keys))

    outcome = Outcome()
    for column, target in enumerate(task.targets):
        curves = pixel_curves(correlations[rows, column], design.classes.index(target))
        for table, columns in (
            ("effective_range", range_row("pixels", curves, None, task.settings)),
            ("range_curves", curve_rows("pixels", curves, task.settings)),
        ):
            outcome.tables.add_without_network(table, target, columns, design.seed)
    return outcome
