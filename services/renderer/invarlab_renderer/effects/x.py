"""Moves the object to the right."""

from dataclasses import replace

from invarlab_renderer.scene import Scene


def apply(scene: Scene, frame_widths: float) -> Scene:
    return replace(scene, right=frame_widths)
