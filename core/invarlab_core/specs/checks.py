"""Refusals that name the cause and the way out."""

import difflib
from collections.abc import Iterable, Sequence

from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.stimuli import StimulusDesign


def require_known(names: Iterable[str], known: Sequence[str], noun: str, field: str) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise InputError(f"Unknown {noun} {name!r}.{hint} Known: {', '.join(known)}.", field)


def require_within(amount: int, noun: str, limits: Limits, setting: str) -> None:
    if amount > (limit := getattr(limits, setting)):
        raise InputError(
            f"This needs {amount:,} {noun}, and the limit is {limit:,} "
            f"(INVARLAB_{setting.upper()})."
        )


def require_identities(design: StimulusDesign, collection: CollectionSummary, setting: str) -> None:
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
    require_known(design.classes, [each.name for each in collection.classes], "class", "classes")
    require_identities(design, collection, "n_identities or first_identity")
    require_within(design.n_images, "images", limits, "max_images")
