"""A mesh, drawn as an object to place in the frame.

Its light is fixed to the camera, so turning the drawing is the same as rolling the camera, and
moving or scaling it changes no perspective.
"""

import math

import numpy as np
from PIL import Image

from invarlab_core.specs.stimuli import Recipe
from invarlab_renderer.mesh import Mesh
from invarlab_renderer.objects.placing import Sprite
from invarlab_renderer.scene import Scene, Viewpoint
from invarlab_renderer.stimuli.camera import camera_for
from invarlab_renderer.stimuli.raster import shaded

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
        recipe = Recipe.model_construct(size=side * fineness, distance=_DISTANCE, ambient=_AMBIENT)
        layer = shaded(self._mesh, camera_for(recipe, Scene(viewpoint, diameter / side)))
        covered = (layer >= 0) * np.uint8(255)
        grey, opacity = (
            Image.fromarray(plane).reduce(fineness)
            for plane in (layer.astype(np.uint8) & covered, covered)
        )
        return np.asarray(Image.merge("RGBA", (grey, grey, grey, opacity)))
