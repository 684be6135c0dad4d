"""Which objects of a collection a design shows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from invarlab_core.errors import InputError
from invarlab_core.specs.checks import require_known
from invarlab_core.specs.image_sets import Transformed
from invarlab_renderer.collections.image_layout import unique_across_classes
from invarlab_renderer.collections.layout import natural_order
from invarlab_renderer.collections.manifest import Labels
from invarlab_renderer.collections.stored import StoredCollection
from invarlab_renderer.collections.stored_images import StoredImages
from invarlab_renderer.objects.image_objects import ImageObject, load_object
from invarlab_renderer.objects.mesh_objects import MeshObject


@dataclass(frozen=True)
class Source:
    class_name: str
    identity: str
    labels: Labels
    load: Callable[[], ImageObject | MeshObject]


def chosen_sources(
    design: Transformed, collection: StoredImages | StoredCollection
) -> list[Source]:
    """In natural order of identity."""
    found = (
        _images(collection, design.aperture)
        if isinstance(collection, StoredImages)
        else _meshes(collection)
    )
    sources = {source.identity: source for source in found}
    if len(sources) < len(found):
        raise InputError("A transform needs one image per identity.", "collection")
    if design.identities and not sources.keys() >= set(design.identities):
        require_known(design.identities, natural_order(sources), "identity", "identities")
    chosen, counts = [], Counter[str]()
    for identity in natural_order(design.identities or sources):
        name = sources[identity].class_name
        counts[name] += 1
        if design.classes and name not in design.classes:
            if design.identities:
                message = f"{identity!r} is of the class {name!r}; add that to `classes`."
                raise InputError(message, "identities")
        elif design.per_class is None or counts[name] <= design.per_class:
            chosen.append(sources[identity])
    return chosen


def _images(images: StoredImages, aperture: str) -> list[Source]:
    return [
        Source(
            str(each["row"]["class"]),
            str(each["row"]["identity"]),
            each["row"],
            partial(load_object, images, each, aperture),
        )
        for each in images.entries
    ]


def _meshes(meshes: StoredCollection) -> list[Source]:
    def load(class_name: str, identity: str) -> MeshObject:
        return MeshObject(meshes.mesh(class_name, identity))

    keys = [(name, identity) for name in meshes.class_names for identity in meshes.identities(name)]
    unique = unique_across_classes([name for name, _ in keys], [identity for _, identity in keys])
    return [
        Source(key[0], identity, meshes.labels(*key), partial(load, *key))
        for key, identity in zip(keys, unique, strict=True)
    ]
