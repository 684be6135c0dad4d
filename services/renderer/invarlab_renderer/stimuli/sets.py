"""Renders a design into shards in the store."""

import dataclasses
import functools
import itertools
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait

from invarlab_core.settings import Limits
from invarlab_core.shards import SHARD_IMAGES, Shard, empty_shard, shard_keys, write_shard
from invarlab_core.specs.stimuli import Recipe, StimulusDesign
from invarlab_core.store import Store
from invarlab_renderer.stimuli.background import PhaseNoise, model_amplitude
from invarlab_renderer.stimuli.photograph import photograph_amplitude
from invarlab_renderer.stimuli.raster import Layer
from invarlab_renderer.stimuli.recipe import (
    finished_image,
    measure_object,
    object_layer,
    scrambled_layer,
)
from invarlab_renderer.stimuli.views import MeshSource, View, Views

_IMAGES_PER_TASK = 16
# For all sets together. More threads only queue for the GIL: 16 are half as fast as 8.
_MAX_THREADS = 8
# The next shard is rendered while the one before it is written.
_SHARDS_IN_FLIGHT = 2
# Intact layers wait for their scrambled twins; one that no longer fits is drawn again.
_PIXELS_KEPT_FOR_TWINS = 16 << 20


def render_set(
    design: StimulusDesign,
    meshes: MeshSource,
    store: Store,
    prefix: str,
    threads: int,
    limits: Limits,
) -> Generator[int, None, None]:
    """Writes the shards that `prefix` lacks, and yields the number of images stored so far.

    It yields once at the start and once per shard written. Closing the generator stops the work.
    """
    views = Views(design, meshes)
    stored = store.sizes(prefix)
    missing = {
        key: range(index * SHARD_IMAGES, min((index + 1) * SHARD_IMAGES, design.n_images))
        for index, key in enumerate(shard_keys(prefix, design.n_images))
        if key not in stored
    }
    done = design.n_images - sum(map(len, missing.values()))
    if not missing:
        yield done
        return
    backgrounds = _backgrounds(design.recipe, store, limits)
    yield done

    load = functools.lru_cache(maxsize=threads)(meshes.mesh)

    @functools.lru_cache(maxsize=design.scrambled * _PIXELS_KEPT_FOR_TWINS // design.recipe.size**2)
    def intact_layer(view: View) -> Layer:
        return object_layer(load(view.class_name, view.identity), view, design.recipe, design.seed)

    def fill(records: Shard, batch: list[View]) -> None:
        for index, view in enumerate(batch):
            layer = intact_layer(dataclasses.replace(view, scrambled=False))
            if view.scrambled:
                layer = scrambled_layer(layer, view, design.recipe, design.seed)
            pixels = finished_image(layer, view, design.recipe, backgrounds, design.seed)
            records[index] = (view.id, *measure_object(layer), pixels)

    def start(key: str) -> tuple[str, Shard, list[Future[None]]]:
        members = [views[index] for index in missing[key]]
        shard = empty_shard([view.id for view in members], design.recipe.size)
        batches = _batches(missing[key], views.n_levels)
        return key, shard, [pool.submit(fill, shard[batch], members[batch]) for batch in batches]

    pool, started = _shared_pool(threads), map(start, missing)
    in_flight = deque(itertools.islice(started, _SHARDS_IN_FLIGHT))
    try:
        while in_flight:
            key, shard, tasks = in_flight[0]
            for task in tasks:
                task.result()
            in_flight.popleft()
            in_flight.extend(itertools.islice(started, 1))
            write_shard(store, key, shard)
            done += len(shard)
            yield done
    finally:
        wait([task for _, _, tasks in in_flight for task in tasks if not task.cancel()])


@functools.cache
def _shared_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(threads, _MAX_THREADS), thread_name_prefix="render")


def _backgrounds(recipe: Recipe, store: Store, limits: Limits) -> PhaseNoise:
    photograph = recipe.background.photograph
    amplitude = (
        model_amplitude(recipe.background, recipe.size)
        if photograph is None
        else photograph_amplitude(store, photograph, recipe.size, limits.max_pixels)
    )
    return PhaseNoise(amplitude, recipe.mean, recipe.background.sd)


def _batches(images: range, n_levels: int) -> list[slice]:
    """Cuts a shard into tasks, between meshes where possible so that each is loaded once."""
    step = _IMAGES_PER_TASK // n_levels * n_levels or _IMAGES_PER_TASK
    starts = range(-(images.start % step), len(images), step)
    return [slice(max(start, 0), start + step) for start in starts]
