"""The steps from a posed mesh to a finished image."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from invarlab_core.hashing import item_seed
from invarlab_core.specs.stimuli import Recipe
from invarlab_renderer.mesh import Mesh
from invarlab_renderer.stimuli.background import PhaseNoise
from invarlab_renderer.stimuli.histogram import match_histogram
from invarlab_renderer.stimuli.raster import Layer, shaded_view
from invarlab_renderer.stimuli.scramble import scramble_tiles
from invarlab_renderer.stimuli.views import View


def object_layer(mesh: Mesh, view: View, recipe: Recipe, seed: int) -> Layer:
    """The shaded and matched object, intact."""
    layer = shaded_view(mesh, view.azimuth, recipe)
    pixels = layer.reshape(-1)
    ties = item_seed(seed, view.intact_id, "object ties")
    _set_covered(pixels, match_histogram(_covered(pixels), recipe.mean, recipe.object_sd, ties))
    return layer


def scrambled_layer(intact: Layer, view: View, recipe: Recipe, seed: int) -> Layer:
    return scramble_tiles(intact, recipe.scramble, item_seed(seed, view.id, "tiles"))


def finished_image(
    layer: Layer, view: View, recipe: Recipe, backgrounds: PhaseNoise, seed: int
) -> NDArray[np.uint8]:
    """(size, size) the object on a new background, with the histogram that all images share."""
    composite = backgrounds.draw(item_seed(seed, view.id, "background"))
    _paste(layer.reshape(-1), composite.reshape(-1))
    ties = item_seed(seed, view.id, "image ties")
    matched = match_histogram(composite.ravel(), recipe.mean, recipe.image_sd, ties)
    return matched.reshape(layer.shape)


# NumPy's masks would do for these three, but take a tenth of an image's time.
@njit(nogil=True, cache=True)
def _covered(pixels: Layer) -> Layer:
    levels, count = np.empty(len(pixels), np.int16), np.uint64(0)
    for pixel in range(len(pixels)):
        if pixels[pixel] >= 0:
            levels[count] = pixels[pixel]
            count += np.uint64(1)
    return levels[:count]


@njit(nogil=True, cache=True)
def _set_covered(pixels: Layer, levels: NDArray[np.uint8]) -> None:
    count = np.uint64(0)
    for pixel in range(len(pixels)):
        if pixels[pixel] >= 0:
            pixels[pixel] = levels[count]
            count += np.uint64(1)


@njit(nogil=True, cache=True)
def _paste(pixels: Layer, background: Layer) -> None:
    for pixel in range(len(pixels)):
        background[pixel] = pixels[pixel] if pixels[pixel] >= 0 else background[pixel]


@njit(nogil=True, cache=True)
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
