"""Moves the object up."""

from dataclasses import replace

from invarlab_renderer.scene import Scene


def apply(scene: Scene, frame_heights: float) -> Scene:
    return replace(scene, up=frame_heights)
