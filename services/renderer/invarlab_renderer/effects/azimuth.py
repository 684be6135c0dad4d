"""Moves the camera around a mesh, so that its front points to the right."""

from invarlab_renderer.scene import Scene


def apply(scene: Scene, degrees: float) -> Scene:
    return scene.seen(azimuth=degrees)
