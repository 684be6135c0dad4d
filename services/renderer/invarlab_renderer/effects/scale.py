"""Enlarges the object about its centre."""

from dataclasses import replace

from invarlab_renderer.scene import Scene


def apply(scene: Scene, multiple: float) -> Scene:
    return replace(scene, diameter=scene.diameter * multiple)
