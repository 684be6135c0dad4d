"""What each factor does, in every kind of set: `apply` in the module that has its name.

Factors are registered in `FACTORS`, which the gateway must be able to read without this package.
"""

from importlib import import_module

from invarlab_renderer.scene import Scene


def at_level(neutral: Scene, factor: str, level: float) -> Scene:
    scene: Scene = import_module(f"{__name__}.{factor}").apply(neutral, level)
    return scene
