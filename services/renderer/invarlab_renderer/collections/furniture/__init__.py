"""The built-in collection."""

from invarlab_renderer.collections.formats.surface import Surface

CLASSES: dict[str, object] = {}


def identities(class_name: str) -> list[str]:
    raise NotImplementedError


def build(class_name: str, identity: str) -> Surface:
    raise NotImplementedError
