"""The three kinds of design, as the server needs them."""

import json
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial

from pydantic import TypeAdapter

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_core.specs.checks import require_in_frame
from invarlab_core.specs.image_sets import AsTheyAre, ImageDesign
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.transforms import FACTORS
from invarlab_core.store import Store
from invarlab_renderer.collections.packs import read_index
from invarlab_renderer.collections.stored import StoredCollection
from invarlab_renderer.collections.stored_images import StoredImages
from invarlab_renderer.stimuli.as_they_are import describe_images, render_images
from invarlab_renderer.stimuli.report import SetReport, describe_set
from invarlab_renderer.stimuli.sets import render_set
from invarlab_renderer.transformed.report import describe_transformed
from invarlab_renderer.transformed.sets import TransformedSet

_IMAGE_DESIGN: TypeAdapter[ImageDesign] = TypeAdapter(ImageDesign)


@dataclass(frozen=True)
class OpenSet:
    n_images: int
    render: Callable[[], Generator[int, None, None]]
    describe: Callable[[], SetReport]


def open_set(
    design_json: str, store: Store, collection_prefix: str, prefix: str, settings: Settings
) -> OpenSet:
    """A design without a `kind` is a set of views."""
    fields = json.loads(design_json)
    index, threads = read_index(store, collection_prefix), settings.threads
    collection = (
        StoredImages(store, collection_prefix, index, settings.max_pixels)
        if "images" in index
        else StoredCollection(store, collection_prefix, index)
    )
    design = _IMAGE_DESIGN.validate_python(fields) if "kind" in fields else StimulusDesign(**fields)
    if isinstance(design, StimulusDesign):
        if isinstance(collection, StoredCollection):
            return OpenSet(
                design.n_images,
                partial(render_set, design, collection, store, prefix, threads, settings),
                partial(describe_set, design, collection, store, prefix, threads),
            )
    elif isinstance(design, AsTheyAre):
        if isinstance(collection, StoredImages):
            return OpenSet(
                len(collection.entries),
                partial(render_images, design, collection, store, prefix, threads),
                partial(describe_images, collection, store, prefix),
            )
    elif isinstance(collection, StoredCollection) or not FACTORS[design.factor].needs_meshes:
        require_in_frame(design)
        images = TransformedSet(design, collection)
        return OpenSet(
            images.n_images,
            partial(images.render, store, prefix, threads),
            partial(describe_transformed, images, store, prefix),
        )
    needed = "meshes" if isinstance(collection, StoredImages) else "images"
    raise InputError(f"This design needs a collection of {needed}.", "collection")
