"""Mesh readers, by suffix. Each reads geometry from the bytes it is given, and opens nothing.

The text formats share one scanner. A general loader would be shorter, but trimesh's drops lines
that it does not expect, fans concave polygons and misplaces OBJ's relative indices, all silently.
"""

from collections.abc import Callable

from invarlab_renderer.collections.formats.glb import read_glb
from invarlab_renderer.collections.formats.obj import read_obj
from invarlab_renderer.collections.formats.off import read_off
from invarlab_renderer.collections.formats.ply import read_ply
from invarlab_renderer.collections.formats.stl import read_stl
from invarlab_renderer.collections.formats.surface import Surface

READERS: dict[str, Callable[[bytes, int], Surface]] = {
    ".off": read_off,
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
    ".glb": read_glb,
}
