"""Renders each object at each level."""

import functools
from collections.abc import Callable, Collection, Generator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from invarlab_core.hashing import item_seed
from invarlab_core.levels import level_text
from invarlab_core.pixels import GREY
from invarlab_core.shards import Shard, empty_shard
from invarlab_core.specs.image_sets import Transformed
from invarlab_core.specs.stimuli import Background, Recipe
from invarlab_core.store import Store
from invarlab_renderer.collections.stored import StoredCollection
from invarlab_renderer.collections.stored_images import StoredImages
from invarlab_renderer.effects import at_level
from invarlab_renderer.objects.image_objects import TREATMENT_FIELD
from invarlab_renderer.objects.placing import composite, placer
from invarlab_renderer.objects.planes import Planes, matched_object, to_overlay, to_planes
from invarlab_renderer.scene import Overlay, Scene, Viewpoint
from invarlab_renderer.stimuli.background import PhaseNoise, model_amplitude
from invarlab_renderer.stimuli.recipe import measure_object
from invarlab_renderer.stimuli.sharding import Task, batches, write_missing_shards
from invarlab_renderer.transformed.sources import Source, chosen_sources

_HALF_OPAQUE = 127.5
_MATCHED_SD = Recipe().image_sd


@dataclass(frozen=True)
class Condition:
    id: str
    source: Source
    level: float
    repeat: int


class TransformedSet:
    """Its images are ordered by identity, level and repeat."""

    def __init__(self, design: Transformed, collection: StoredImages | StoredCollection) -> None:
        self.design = design
        self.sources = chosen_sources(design, collection)
        self._levels = design.levels
        self._colour = isinstance(collection, StoredImages)
        self.per_identity = len(self._levels) * design.repeats
        self.n_images = len(self.sources) * self.per_identity
        spectrum = Background()
        self._noise = PhaseNoise(model_amplitude(spectrum, design.size), GREY[0], spectrum.sd)

    def condition(self, index: int) -> Condition:
        identity, index = divmod(index, self.per_identity)
        level_index, repeat = divmod(index, self.design.repeats)
        source, level = self.sources[identity], self._levels[level_index]
        name = f"{source.identity}/{self.design.factor}/{level_text(level)}"
        if self.design.repeats > 1:
            name += f"/{repeat + 1}"
        return Condition(name, source, level, repeat + 1)

    def render(
        self, store: Store, prefix: str, threads: int, rows: Collection[int] | None = None
    ) -> Generator[int, None, None]:
        def plan(images: range) -> tuple[Shard, list[Task]]:
            conditions = list(map(self.condition, images))
            ids = [condition.id for condition in conditions]
            shard = empty_shard(ids, self.design.size, self._colour, [TREATMENT_FIELD])
            return shard, [
                functools.partial(self._fill, shard[batch], conditions[batch])
                for batch in batches(images, self.per_identity)
            ]

        return write_missing_shards(store, prefix, self.n_images, plan, threads, rows)

    def _fill(self, records: Shard, conditions: list[Condition]) -> None:
        design, size = self.design, self.design.size
        neutral = Scene(Viewpoint(design.azimuth, design.elevation), design.diameter)
        source: Source | None = None
        for index, condition in enumerate(conditions):
            if condition.source is not source:
                source, level = condition.source, None
                shown = source.load()
                place = placer(shown.sprite, size)
            if condition.level != level:
                level = condition.level
                scene = at_level(neutral, design.factor, level)
                if design.match_histograms:
                    overlay = _matched(
                        place, scene, item_seed(design.seed, source.identity, "ties")
                    )
                else:
                    overlay = place(scene)
                measures = _measures(overlay)
                overlay = scene.finish(overlay, GREY[0]) if scene.finish else overlay
            pixels = np.empty((size, size, 3 if self._colour else 1), np.uint8)
            composite(overlay, self._background(condition.id), pixels)
            records[index] = (condition.id, *measures, pixels.squeeze(), shown.treatment)

    def _background(self, image_id: str) -> NDArray[np.uint8]:
        if self.design.background == "grey":
            return np.full((self.design.size,) * 2, GREY[0], np.uint8)
        noise = self._noise.draw(item_seed(self.design.seed, image_id, "background"))
        return noise.clip(0, 255).astype(np.uint8)


def _matched(place: Callable[[Scene], Overlay], scene: Scene, seed: int) -> Overlay:
    def draw(shown: Scene) -> Planes:
        return to_planes(place(shown), colour=True)

    return to_overlay(matched_object(draw, scene, GREY[0], _MATCHED_SD, seed))


def _measures(overlay: Overlay) -> tuple[float, ...]:
    return measure_object((overlay[..., 3] >= _HALF_OPAQUE) - np.int16(1))
