"""Turns the object anticlockwise in the picture plane."""

from dataclasses import replace

from invarlab_renderer.scene import Scene


def apply(scene: Scene, degrees: float) -> Scene:
    return replace(scene, rotation=degrees)
