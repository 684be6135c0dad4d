"""`builtin:furniture`: nine classes of procedural meshes, each drawn from its own name."""

from collections.abc import Callable
from random import Random

from invarlab_core.hashing import item_seed
from invarlab_renderer.collections.formats.surface import Surface
from invarlab_renderer.collections.furniture.bed import bed
from invarlab_renderer.collections.furniture.chair import chair
from invarlab_renderer.collections.furniture.desk import desk
from invarlab_renderer.collections.furniture.dresser import dresser
from invarlab_renderer.collections.furniture.lamp import lamp
from invarlab_renderer.collections.furniture.monitor import monitor
from invarlab_renderer.collections.furniture.parts import Part, assemble
from invarlab_renderer.collections.furniture.sofa import sofa
from invarlab_renderer.collections.furniture.table import table
from invarlab_renderer.collections.furniture.toilet import toilet

CLASSES: dict[str, Callable[[Random], list[Part]]] = {
    maker.__name__: maker
    for maker in (bed, chair, desk, dresser, lamp, monitor, sofa, table, toilet)
}
N_IDENTITIES = 320
_SEED = 0


def identities(class_name: str) -> list[str]:
    return [f"{class_name}_{number:04}" for number in range(1, N_IDENTITIES + 1)]


def build(class_name: str, identity: str) -> Surface:
    """One piece, in metres, standing on y = 0 and facing +Z."""
    return assemble(CLASSES[class_name](Random(item_seed(_SEED, "furniture", identity))))
