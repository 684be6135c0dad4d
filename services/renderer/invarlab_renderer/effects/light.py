"""Moves the light from the camera to the right."""

from invarlab_renderer.scene import Scene


def apply(scene: Scene, degrees: float) -> Scene:
    return scene.seen(light=degrees)
