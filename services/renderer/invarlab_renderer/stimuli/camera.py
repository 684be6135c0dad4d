"""Where the camera and the light stand for a scene."""

import math
from typing import NamedTuple

from invarlab_core.specs.stimuli import Recipe
from invarlab_renderer.scene import Scene

Vector = tuple[float, float, float]


class Camera(NamedTuple):
    """Vectors are in the mesh's frame. The size, focal length and shifts are in pixels."""

    right: Vector
    up: Vector
    backward: Vector
    position: Vector
    light: Vector
    distance: float
    ambient: float
    size: int
    focal_length: float
    shift_right: float
    shift_up: float


def camera_for(recipe: Recipe, scene: Scene) -> Camera:
    """Turning, moving and scaling act in the picture plane, so they change no perspective."""
    viewpoint, size = scene.viewpoint, recipe.size
    turn, tilt = math.radians(viewpoint.azimuth), math.radians(viewpoint.elevation)
    sin_turn, cos_turn = math.sin(turn), math.cos(turn)
    sin_tilt, cos_tilt = math.sin(tilt), math.cos(tilt)
    right = (cos_turn, 0.0, sin_turn)
    up = (sin_turn * sin_tilt, cos_tilt, -cos_turn * sin_tilt)
    backward = (-sin_turn * cos_tilt, sin_tilt, cos_turn * cos_tilt)
    focal_length = size / 2 / math.tan(math.radians(recipe.field_of_view / 2))
    return Camera(
        right=_turned(right, up, -scene.rotation),
        up=_turned(up, right, scene.rotation),
        backward=backward,
        position=_scaled(backward, recipe.distance),
        light=(
            _turned(backward, right, viewpoint.light)
            if recipe.light == "camera"
            else _scaled(recipe.light, 1)
        ),
        distance=float(recipe.distance),
        ambient=float(recipe.ambient),
        size=size,
        focal_length=focal_length * (scene.diameter / recipe.camera_diameter),
        shift_right=float(scene.right * size),
        shift_up=float(scene.up * size),
    )


def _turned(vector: Vector, toward: Vector, degrees: float) -> Vector:
    if not degrees:
        return vector
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y, z = (cos * own + sin * other for own, other in zip(vector, toward, strict=True))
    return x, y, z


def _scaled(vector: Vector, length: float) -> Vector:
    norm = math.hypot(*vector)
    return vector[0] / norm * length, vector[1] / norm * length, vector[2] / norm * length
