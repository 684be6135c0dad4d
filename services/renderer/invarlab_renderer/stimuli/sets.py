"""Renders a design into shards in the store."""

import dataclasses
import functools
from collections.abc import Generator

from invarlab_core.settings import Limits
from invarlab_core.shards import Shard, empty_shard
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
from invarlab_renderer.stimuli.sharding import Task, batches, write_missing_shards
from invarlab_renderer.stimuli.views import MeshSource, View, Views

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
    """Writes the shards that `prefix` lacks, and yields the number of images stored so far."""
    views = Views(design, meshes)
    backgrounds = functools.cache(lambda: _backgrounds(design.recipe, store, limits))
    load = functools.lru_cache(maxsize=threads)(meshes.mesh)

    @functools.lru_cache(maxsize=design.scrambled * _PIXELS_KEPT_FOR_TWINS // design.recipe.size**2)
    def intact_layer(view: View) -> Layer:
        return object_layer(load(view.class_name, view.identity), view, design.recipe, design.seed)

    def fill(records: Shard, batch: list[View], noise: PhaseNoise) -> None:
        for index, view in enumerate(batch):
            layer = intact_layer(dataclasses.replace(view, scrambled=False))
            if view.scrambled:
                layer = scrambled_layer(layer, view, design.recipe, design.seed)
            pixels = finished_image(layer, view, design.recipe, noise, design.seed)
            records[index] = (view.id, *measure_object(layer), pixels)

    def plan(images: range) -> tuple[Shard, list[Task]]:
        members = [views[index] for index in images]
        shard = empty_shard([view.id for view in members], design.recipe.size)
        return shard, [
            functools.partial(fill, shard[batch], members[batch], backgrounds())
            for batch in batches(images, views.n_levels)
        ]

    return write_missing_shards(store, prefix, design.n_images, plan, threads)


def _backgrounds(recipe: Recipe, store: Store, limits: Limits) -> PhaseNoise:
    photograph = recipe.background.photograph
    amplitude = (
        model_amplitude(recipe.background, recipe.size)
        if photograph is None
        else photograph_amplitude(store, photograph, recipe.size, limits.max_pixels)
    )
    return PhaseNoise(amplitude, recipe.mean, recipe.background.sd)
