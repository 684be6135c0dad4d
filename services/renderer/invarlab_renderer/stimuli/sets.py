"""Renders a design into shards in the store."""

import functools
from collections.abc import Callable, Collection, Generator

from invarlab_core.hashing import item_seed
from invarlab_core.settings import Limits
from invarlab_core.shards import Shard, empty_shard
from invarlab_core.specs.stimuli import Recipe, StimulusDesign
from invarlab_core.store import Store
from invarlab_renderer.collections.stored_images import StoredImages
from invarlab_renderer.effects import at_level
from invarlab_renderer.objects.image_objects import TREATMENT_FIELD, load_object
from invarlab_renderer.objects.placing import placer
from invarlab_renderer.objects.planes import Planes, matched_object, outline, to_planes
from invarlab_renderer.scene import Scene
from invarlab_renderer.stimuli.background import PhaseNoise, model_amplitude
from invarlab_renderer.stimuli.camera import Camera, camera_for
from invarlab_renderer.stimuli.photograph import photograph_amplitude
from invarlab_renderer.stimuli.raster import shaded
from invarlab_renderer.stimuli.recipe import finished_image, measure_object, neutral_scene
from invarlab_renderer.stimuli.scramble import scramble_tiles
from invarlab_renderer.stimuli.sharding import Task, batches, write_missing_shards
from invarlab_renderer.stimuli.views import MeshSource, View, Views

# Intact objects wait for their scrambled twins; one that no longer fits is drawn again.
_PIXELS_KEPT_FOR_TWINS = 16 << 20


def render_set(
    design: StimulusDesign,
    objects: MeshSource | StoredImages,
    store: Store,
    prefix: str,
    threads: int,
    limits: Limits,
    rows: Collection[int] | None = None,
) -> Generator[int, None, None]:
    """Writes the shards that `prefix` lacks, and yields the number of images stored so far."""
    views, recipe, seed = Views(design, objects), design.recipe, design.seed
    backgrounds = functools.cache(lambda: _backgrounds(recipe, store, limits))
    camera = functools.lru_cache(maxsize=1024)(functools.partial(camera_for, recipe))
    load = functools.lru_cache(threads)(functools.partial(_drawing, objects, recipe, camera))
    effect = functools.partial(at_level, neutral_scene(design), design.factor)
    scene_at = functools.lru_cache(maxsize=1024)(effect)
    extra = [TREATMENT_FIELD] if isinstance(objects, StoredImages) else []

    @functools.lru_cache(maxsize=design.scrambled * _PIXELS_KEPT_FOR_TWINS // recipe.size**2)
    def intact(view: View) -> tuple[Planes, tuple[str, ...]]:
        draw, notes = load(view.class_name, view.identity)
        scene = scene_at(view.level)
        if not recipe.match_histograms:
            return draw(scene), notes
        ties = item_seed(seed, view.intact_id, "object ties")
        return matched_object(draw, scene, recipe.mean, recipe.object_sd, ties), notes

    def fill(records: Shard, batch: list[View], noise: PhaseNoise) -> None:
        for index, view in enumerate(batch):
            planes, notes = intact(view._replace(scrambled=False))
            scene = scene_at(view.level)
            if view.scrambled:
                tiles = item_seed(seed, view.id, "tiles")
                planes = scramble_tiles(planes, scene, recipe.scramble, tiles)
            pixels = finished_image(planes, scene, view, recipe, noise, seed)
            records[index] = (view.id, *measure_object(outline(planes)), pixels, *notes)

    def plan(images: range) -> tuple[Shard, list[Task]]:
        members = [views[index] for index in images]
        shard = empty_shard([view.id for view in members], recipe.size, recipe.colour, extra)
        return shard, [
            functools.partial(fill, shard[batch], members[batch], backgrounds())
            for batch in batches(images, views.n_levels)
        ]

    return write_missing_shards(store, prefix, design.n_images, plan, threads, rows)


def _drawing(
    objects: MeshSource | StoredImages,
    recipe: Recipe,
    camera: Callable[[Scene], Camera],
    class_name: str,
    identity: str,
) -> tuple[Callable[[Scene], Planes], tuple[str, ...]]:
    """Also the values of the shard's extra fields."""
    if isinstance(objects, StoredImages):
        shown = load_object(objects, objects.entry(class_name, identity), recipe.aperture)
        place = placer(shown.sprite, recipe.size)
        return (lambda scene: to_planes(place(scene), recipe.colour)), (shown.treatment,)
    mesh = objects.mesh(class_name, identity)
    return (lambda scene: shaded(mesh, camera(scene))[None]), ()


def _backgrounds(recipe: Recipe, store: Store, limits: Limits) -> PhaseNoise:
    photograph = recipe.background.photograph
    amplitude = (
        model_amplitude(recipe.background, recipe.size)
        if photograph is None
        else photograph_amplitude(store, photograph, recipe.size, limits.max_pixels)
    )
    return PhaseNoise(amplitude, recipe.mean, recipe.background.sd)
