"""A mesh, drawn as an object to place in the frame.

Its light is fixed to the camera, so turning the drawing is the same as rolling the camera, and
moving or scaling it changes no perspective.
"""

import math

import numpy as np
from PIL import Image

from invarlab_core.specs.stimuli import Recipe
from invarlab_renderer.mesh import Mesh
from invarlab_renderer.stimuli.raster import Vector, camera_axes, shaded_view
from invarlab_renderer.transformed.effects import Viewpoint
from invarlab_renderer.transformed.placing import Sprite

_DISTANCE = 4  # in radii of the sphere around the mesh
_LARGEST_DRAWING = 2048
# Even an unlit face is brighter than the background, so no view loses part of its outline.
_AMBIENT = 0.6


class MeshObject:
    treatment = "mesh"

    def __init__(self, mesh: Mesh) -> None:
        radius = np.linalg.norm(mesh.vertices, axis=1).max()
        self._mesh = Mesh(mesh.vertices / radius, mesh.faces)

    def sprite(self, viewpoint: Viewpoint, diameter: float) -> Sprite:
        """The sphere's outline has this diameter from every viewpoint."""
        side = math.ceil(diameter)
        # The rasteriser does not antialias, and thin parts would come and go.
        fineness = 2 if 2 * side <= _LARGEST_DRAWING else 1
        reach = side / diameter / math.sqrt(_DISTANCE**2 - 1)
        recipe = Recipe.model_construct(
            size=side * fineness,
            distance=_DISTANCE,
            elevation=viewpoint.elevation,
            field_of_view=2 * math.degrees(math.atan(reach)),
            ambient=_AMBIENT,
            light=_light(viewpoint),
        )
        layer = shaded_view(self._mesh, viewpoint.azimuth, recipe)
        grey, opacity = (
            Image.fromarray(plane).reduce(fineness)
            for plane in (layer.clip(0).astype(np.uint8), (layer >= 0) * np.uint8(255))
        )
        return np.asarray(Image.merge("RGBA", (grey, grey, grey, opacity)))


def _light(viewpoint: Viewpoint) -> Vector:
    right, _, to_camera = camera_axes(viewpoint.azimuth, viewpoint.elevation)
    angle = math.radians(viewpoint.light)
    x, y, z = math.sin(angle) * np.array(right) + math.cos(angle) * np.array(to_camera)
    return x, y, z
