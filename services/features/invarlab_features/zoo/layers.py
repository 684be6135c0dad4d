"""Choosing layers from an outline."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

from invarlab_core.errors import InputError
from invarlab_features.zoo.interface import Layer, Outline

KEYWORDS = ("all", "blocks", "last")
_ACTIVATIONS = re.compile("elu|silu|swish|mish|tanh|clip", re.IGNORECASE)


def select_layers(outline: Outline, selectors: Sequence[str]) -> tuple[Layer, ...]:
    """What any selector matches, once each and in order of computation. None means `all`."""
    chosen: set[str] = set()
    for selector in selectors or ["all"]:
        matches = _matches(outline.layers, selector)
        if not matches:
            raise InputError(_no_match(outline.layers, selector), "layers")
        chosen.update(layer.name for layer in matches)
    return tuple(layer for layer in outline.layers if layer.name in chosen)


def distinct_name(wanted: str, taken: set[str]) -> str:
    """A name fit for a file, which is no keyword and not in `taken`; it is added there."""
    stem = re.sub(r"[^A-Za-z0-9_.-]+", ".", wanted).strip(".")[:120] or "layer"
    name, number = stem, 1
    # Some file systems ignore case.
    while name.lower() in taken or name in KEYWORDS:
        name, number = f"{stem}-{number}", number + 1
    taken.add(name.lower())
    return name


def with_blocks(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """In a plain chain, a block ends at each activation."""
    if any(layer.in_blocks for layer in layers):
        return tuple(layers)
    ends = {layer.name for layer in layers if _ACTIVATIONS.search(layer.type)}
    return tuple(
        replace(layer, in_blocks=layer.name in ends if ends else layer.in_all) for layer in layers
    )


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name; empty if none is close."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(name.lower(), by_lower, n=5)
    return f"; did you mean {', '.join(by_lower[match] for match in close)}?" if close else ""


def _matches(layers: Sequence[Layer], selector: str) -> list[Layer]:
    if named := [layer for layer in layers if layer.name == selector]:
        return named
    if selector == "blocks":
        return [layer for layer in layers if layer.in_blocks]
    if selector in ("all", "last"):
        every = [layer for layer in layers if layer.in_all]
        return every if selector == "all" else every[-1:]
    if selector.startswith("type:"):
        wanted = selector.removeprefix("type:").strip().lower()
        return [layer for layer in layers if layer.type.lower() == wanted]
    if calls := [layer for layer in layers if layer.module and layer.module == selector]:
        return calls
    return [
        layer
        for layer in layers
        if fnmatchcase(layer.name, selector)
        or (layer.module and fnmatchcase(layer.module, selector))
    ]


def _no_match(layers: Sequence[Layer], selector: str) -> str:
    if selector.startswith("type:"):
        types = ", ".join(sorted({layer.type for layer in layers}))
        return f"no layer matches {selector!r}; the model's types are {types}"
    names = [layer.name for layer in layers]
    hint = suggestion(selector, [*names, *KEYWORDS])
    examples = ", ".join(names if len(names) <= 6 else [*names[:3], "...", *names[-3:]])
    return f"no layer matches {selector!r}" + (hint or f"; the model's layers are {examples}")
