"""Raises the camera, so that it looks down on a mesh."""

from invarlab_renderer.scene import Scene


def apply(scene: Scene, degrees: float) -> Scene:
    return scene.seen(elevation=degrees)
