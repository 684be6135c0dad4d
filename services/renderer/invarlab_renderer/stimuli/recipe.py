"""The steps from a drawn object to a finished image."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from invarlab_core.hashing import item_seed
from invarlab_core.specs.stimuli import Recipe, StimulusDesign
from invarlab_core.specs.transforms import FACTORS
from invarlab_renderer.objects.planes import Planes, coloured, paste
from invarlab_renderer.scene import Scene, Viewpoint
from invarlab_renderer.stimuli.background import PhaseNoise
from invarlab_renderer.stimuli.histogram import match_histogram
from invarlab_renderer.stimuli.raster import Layer
from invarlab_renderer.stimuli.views import View


def neutral_scene(design: StimulusDesign) -> Scene:
    recipe, (azimuth, elevation) = design.recipe, FACTORS[design.factor].viewpoint
    viewpoint = Viewpoint(
        azimuth if recipe.azimuth is None else recipe.azimuth,
        elevation if recipe.elevation is None else recipe.elevation,
    )
    return Scene(viewpoint, design.diameter)


def finished_image(
    planes: Planes, scene: Scene, view: View, recipe: Recipe, backgrounds: PhaseNoise, seed: int
) -> NDArray[np.uint8]:
    """The object on a new background, with the histogram that all images of a level share."""
    composite = backgrounds.draw(item_seed(seed, view.id, "background"))
    paste(planes, composite)
    if recipe.match_histograms:
        ties = item_seed(seed, view.id, "image ties")
        matched = match_histogram(composite.ravel(), recipe.mean, recipe.image_sd, ties)
        image = matched.reshape(composite.shape)
    else:
        image = composite.clip(0, 255).astype(np.uint8)
    if recipe.colour:
        image = coloured(image, planes[2:] * (planes[1] / np.float32(255)))
    if scene.finish is None:
        return image
    # On the whole image, or its contrast would tell how large the object is, and so its class.
    opaque = np.dstack([image, np.full(composite.shape, 255, np.float32)])
    overlay = scene.finish(opaque, recipe.mean)
    levels = 255 * overlay[..., :-1] / overlay[..., -1:]
    return np.asarray(np.rint(levels).clip(0, 255), np.uint8).reshape(image.shape)


@njit(cache=True)
def measure_object(layer: Layer) -> tuple[float, float, float, float, float]:
    """Area, centroid x and y (from the top left), width and height, as fractions of the frame.

    An object that covers no pixel has no size and sits at the centre.
    """
    size = len(layer)
    count = sum_x = sum_y = 0
    left, right, top, bottom = size, 0, size, 0
    for y in range(size):
        before = count
        for x in range(size):
            covered = layer[y, x] >= 0
            count += covered
            sum_x += covered * x
            left = min(left, x if covered else size)
            right = max(right, x + 1 if covered else 0)
        if count > before:
            sum_y += (count - before) * y
            top, bottom = min(top, y), y + 1
    if count == 0:
        return 0.0, 0.5, 0.5, 0.0, 0.0
    x_centre, y_centre = (sum_x / count + 0.5) / size, (sum_y / count + 0.5) / size
    return count / size**2, x_centre, y_centre, (right - left) / size, (bottom - top) / size
