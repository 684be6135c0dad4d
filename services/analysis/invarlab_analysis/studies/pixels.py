"""The raw images, as an analysis sees them when it measures its baseline."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from invarlab_analysis.stats.arrays import Indices
from invarlab_analysis.stats.pixels import Images
from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.stimuli import read_images, render
from invarlab_analysis.studies.tasks import PixelTask
from invarlab_analysis.tables import Tables
from invarlab_core.hashing import item_seed
from invarlab_core.shards import SHARD_IMAGES, read_shard


class Pixels:
    def __init__(self, run: StepRun, task: PixelTask) -> None:
        self.design, self.tables, self.advance = task.design, Tables(), run.advance
        (self.stimulus_seed,) = {shown.seed for shown in task.shown.values()}
        self.manifest = cache(lambda set_name: task.shown[set_name].manifest(run))
        self._run, self._shown = run, task.shown

    def record(self, table: str, class_name: str | None, columns: Mapping[str, Any]) -> None:
        """The rows name no network: repeating them for each would inflate a user's n."""
        who = {"model": None, "seed": None, "layer": None, "class": class_name}
        self.tables.add(table, {**who, **columns, "stimulus_seed": self.stimulus_seed})

    def rng(self, *name: str) -> np.random.Generator:
        return np.random.default_rng(item_seed(self.stimulus_seed, *name))

    def images(self, set_name: str, rows: Indices) -> Images:
        """(*rows.shape, pixels)."""
        return read_images(self._run, self._shown[set_name].stimuli, rows).reshape(*rows.shape, -1)

    def batches(self, set_name: str) -> Iterator[tuple[slice, Images]]:
        """Every image of a set, with its rows in the manifest."""
        stimuli, ids = self._shown[set_name].stimuli, self.manifest(set_name).ids
        render(self._run, stimuli, lambda _: self._run.keep_going())
        for start, key in zip(range(0, len(ids), SHARD_IMAGES), stimuli.shard_keys, strict=True):
            self.advance(start / len(ids))
            shard, rows = read_shard(self._run.store, key), slice(start, start + SHARD_IMAGES)
            if shard["id"].tolist() != ids[rows]:
                raise ValueError(f"The images of {key} are not those of the manifest")
            yield rows, shard["pixels"]


def pixel_blocks(images: Images) -> list[Images]:
    """Of images (..., pixels): (images, some pixels), so that few of them are floats at once."""
    return np.array_split(images.reshape(-1, images.shape[-1]), 32, axis=1)
