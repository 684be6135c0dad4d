"""Refusals that name the cause and the way out."""

import difflib
import math
from collections.abc import Iterable, Sequence
from typing import Protocol

from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.image_sets import AsTheyAre, ImageDesign, Transformed
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.transforms import FACTORS

_MOST_NAMED = 40


def require_known(names: Iterable[str], known: Sequence[str], noun: str, field: str) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            more = f" and {len(known) - _MOST_NAMED:,} more" if len(known) > _MOST_NAMED else ""
            listed = ", ".join(known[:_MOST_NAMED]) + more
            raise InputError(f"Unknown {noun} {name!r}.{hint} Known: {listed}.", field)


def require_within(amount: int, noun: str, limits: Limits, setting: str) -> None:
    if amount > (limit := getattr(limits, setting)):
        raise InputError(
            f"This needs {amount:,} {noun}, and the limit is {limit:,} "
            f"(INVARLAB_{setting.upper()})."
        )


def require_oriented_meshes(collection: CollectionSummary, purpose: str) -> None:
    _require_meshes(collection, purpose)
    if any(each.orientation is None for each in collection.classes):
        raise InputError(
            f"{purpose} needs to know which way the meshes stand and face, and their files do not "
            "say. Import the collection with its axes, as in `orientation: {up: +Z, front: -Y}`.",
            "collection",
        )


def _require_meshes(collection: CollectionSummary, purpose: str) -> None:
    if collection.content != "meshes":
        possible = ", ".join(name for name, factor in FACTORS.items() if not factor.needs_meshes)
        raise InputError(
            f"{purpose} needs meshes, and this collection holds images. Images can be shown as "
            f"they are, or varied in {possible}.",
            "collection",
        )


class Identities(Protocol):
    """A run of the identities of some classes."""

    @property
    def name(self) -> str: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def first_identity(self) -> int: ...
    @property
    def n_identities(self) -> int: ...


def require_identities(design: Identities, collection: CollectionSummary, setting: str) -> None:
    last = design.first_identity + design.n_identities - 1
    short = [
        f"{mesh_class.name!r} has {mesh_class.n_identities}"
        for mesh_class in collection.classes
        if mesh_class.name in design.classes and mesh_class.n_identities < last
    ]
    if short:
        raise InputError(
            f"Too few identities: the {design.name} set needs {last} per class (it uses "
            f"{design.first_identity} to {last}), but {', '.join(short)}. "
            f"Lower {setting}, or leave such a class out of `classes`.",
            "classes",
        )


def check_stimulus_set(
    design: StimulusDesign, collection: CollectionSummary, limits: Limits
) -> None:
    require_showable(design, collection)
    require_known(design.classes, [each.name for each in collection.classes], "class", "classes")
    require_identities(design, collection, "n_identities or first_identity")
    require_within(design.n_images, "images", limits, "max_images")


def check_image_set(design: ImageDesign, collection: CollectionSummary, limits: Limits) -> int:
    """The number of images. A summary names no identities, so the renderer checks those."""
    if not isinstance(design, AsTheyAre):
        require_showable(design, collection)
        n_images = _count_identities(design, collection) * len(design.levels) * design.repeats
    elif collection.content == "images":
        n_images = collection.n_images
    else:
        raise InputError(
            "This collection holds meshes, which cannot be shown as they are. Make a stimulus set "
            "from it, or give a `transform`.",
            "stimuli",
        )
    require_within(n_images, "images", limits, "max_images")
    return n_images


def require_showable(design: StimulusDesign | Transformed, collection: CollectionSummary) -> None:
    """The collection's objects can be shown at every level of the design's factor."""
    factor = FACTORS[design.factor]
    if factor.needs_orientation:
        require_oriented_meshes(collection, f"Varying `{design.factor}`")
    elif factor.needs_meshes:
        _require_meshes(collection, f"Varying `{design.factor}`")
    if isinstance(design, StimulusDesign) and collection.content == "meshes":
        require_oriented_meshes(collection, "A set of views")
        if design.recipe.colour:
            raise InputError("Meshes are drawn in grey. Leave out `colour`.", "colour")
        if design.factor == "light" and design.recipe.light != "camera":
            raise InputError("The light cannot be fixed while it varies. Leave it out.", "light")
    n_identities = sum(each.n_identities for each in collection.classes)
    if collection.n_images > n_identities:
        raise InputError(
            f"A transform needs one image per identity, and this collection has "
            f"{collection.n_images:,} images of {n_identities:,}. Give it as `stimuli` to use its "
            "images as they are.",
            "collection",
        )
    require_in_frame(design)


def require_in_frame(design: StimulusDesign | Transformed) -> None:
    factor = FACTORS[design.factor]
    tightest = min(design.extremes, key=factor.largest_object)
    room = factor.largest_object(tightest) + 1e-9
    if design.diameter > room:
        fitting = math.floor(room * 1000) / 1000
        smaller = f", or set `object_size` to {fitting:g} or less" if fitting else ""
        raise InputError(
            f"At {design.factor} {tightest:g}, objects of {design.diameter:g} frame widths would "
            f"leave the frame. Use levels nearer to {factor.neutral:g}{smaller}.",
            "transform" if isinstance(design, Transformed) else "levels",
        )


def _count_identities(design: Transformed, collection: CollectionSummary) -> int:
    counts = {each.name: each.n_identities for each in collection.classes}
    require_known(design.classes or [], list(counts), "class", "classes")
    chosen = {name: counts[name] for name in design.classes or counts}
    if design.per_class is None:
        return len(design.identities) if design.identities else sum(chosen.values())
    smallest = min(chosen, key=chosen.__getitem__)
    if chosen[smallest] < design.per_class:
        raise InputError(
            f"per_class is {design.per_class}, but {smallest!r} has {chosen[smallest]} identities. "
            "Lower it, or leave that class out of `classes`.",
            "per_class",
        )
    return design.per_class * len(chosen)
