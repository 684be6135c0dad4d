"""The three kinds of design, as the server needs them."""

from collections.abc import Callable, Collection, Generator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_core.shards import SHARD_IMAGES, read_record, shard_keys
from invarlab_core.specs.checks import require_in_frame
from invarlab_core.specs.image_sets import AsTheyAre
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.stimulus_sets import DESIGN
from invarlab_core.specs.transforms import FACTORS
from invarlab_core.store import Store
from invarlab_renderer.collections.packs import read_index
from invarlab_renderer.collections.stored import StoredCollection
from invarlab_renderer.collections.stored_images import StoredImages
from invarlab_renderer.stimuli.as_they_are import describe_images, render_images
from invarlab_renderer.stimuli.report import SetReport, describe_set
from invarlab_renderer.stimuli.sets import render_set
from invarlab_renderer.stimuli.sharding import StoredRecords
from invarlab_renderer.transformed.report import describe_transformed
from invarlab_renderer.transformed.sets import TransformedSet


class _Render(Protocol):
    def __call__(self, rows: Collection[int] | None = None) -> Generator[int, None, None]:
        """Writes the missing shards, or those of them that hold these rows."""


@dataclass(frozen=True)
class OpenSet:
    store: Store
    prefix: str
    n_images: int
    render: _Render
    describe: Callable[[], SetReport]

    def records(self) -> StoredRecords:
        return StoredRecords(self.store, self.prefix, self.n_images)

    def image(self, row: int) -> NDArray[np.uint8]:
        """Its shard is rendered first, if the store lacks it."""
        if not 0 <= row < self.n_images:
            raise InputError(f"The set's rows run from 0 to {self.n_images - 1}.", "row")
        list(self.render([row]))
        shard, place = divmod(row, SHARD_IMAGES)
        record = read_record(self.store, shard_keys(self.prefix, self.n_images)[shard], place)
        return np.asarray(record["pixels"])


def open_set(
    design_json: str, store: Store, collection_prefix: str, prefix: str, settings: Settings
) -> OpenSet:
    index, threads = read_index(store, collection_prefix), settings.threads
    collection = (
        StoredImages(store, collection_prefix, index, settings.max_pixels)
        if "images" in index
        else StoredCollection(store, collection_prefix, index)
    )
    design = DESIGN.validate_json(design_json)
    has_images = isinstance(collection, StoredImages)
    opened = partial(OpenSet, store, prefix)
    if isinstance(design, AsTheyAre):
        if not isinstance(collection, StoredImages):
            raise InputError("This design needs a collection of images.", "collection")
        return opened(
            len(collection.entries),
            partial(render_images, design, collection, store, prefix, threads),
            partial(describe_images, collection, store, prefix),
        )
    if has_images and FACTORS[design.factor].needs_meshes:
        raise InputError("This design needs a collection of meshes.", "collection")
    require_in_frame(design)
    if isinstance(design, StimulusDesign):
        if design.recipe.colour and not has_images:
            raise InputError("Colour needs a collection of images.", "collection")
        return opened(
            design.n_images,
            partial(render_set, design, collection, store, prefix, threads, settings),
            partial(describe_set, design, collection, store, prefix, threads),
        )
    images = TransformedSet(design, collection)
    return opened(
        images.n_images,
        partial(images.render, store, prefix, threads),
        partial(describe_transformed, images, store, prefix),
    )
