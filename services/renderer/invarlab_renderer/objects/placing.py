"""Putting an object in the frame, through a filter that no angle or position can tell apart.

Bilinear and bicubic rotation copy pixels at 0 and 90 degrees, and blur them at 45. Here the object
is first drawn at twice the frame's resolution, and every pixel is a Gaussian mean of that drawing.
A Gaussian is round, and one as wide as the drawing's pixels has the same gain wherever it falls
between them.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from invarlab_renderer.scene import Overlay, Scene, Viewpoint

# An overlay as bytes, OVERSAMPLING times as fine as the frame, with the object's centre at its own.
Sprite = NDArray[np.uint8]
OVERSAMPLING = 2

_TAPS = 8
_PHASES = 1024


def _gaussian_weights() -> NDArray[np.float32]:
    """(phases, taps) for an s.d. of one of the sprite's pixels."""
    phases = (np.arange(_PHASES)[:, None] + 0.5) / _PHASES
    weights = np.exp(-((np.arange(_TAPS) - (_TAPS // 2 - 1) - phases) ** 2) / 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_WEIGHTS = _gaussian_weights()


def placer(draw: Callable[[Viewpoint, float], Sprite], size: int) -> Callable[[Scene], Overlay]:
    """`draw` takes a diameter in pixels. Scenes that only move or turn an object share a sprite."""

    @functools.lru_cache(1)
    def padded(viewpoint: Viewpoint, diameter: float) -> Sprite:
        sprite = draw(viewpoint, diameter * size * OVERSAMPLING)
        return np.pad(sprite, ((_TAPS, _TAPS), (_TAPS, _TAPS), (0, 0)))

    @functools.lru_cache(1)
    def placed(scene: Scene) -> Overlay:
        return _place(padded(scene.viewpoint, scene.diameter), scene, size)

    return lambda scene: placed(replace(scene, finish=None))


def _place(padded_sprite: Sprite, scene: Scene, size: int) -> Overlay:
    """A positive rotation is anticlockwise."""
    angle = math.radians(scene.rotation % 360)
    step = (OVERSAMPLING * math.cos(angle), OVERSAMPLING * math.sin(angle))
    centre = ((size - 1) / 2 + scene.right * size, (size - 1) / 2 - scene.up * size)
    overlay = np.zeros((size, size, 4), np.float32)
    _sample(padded_sprite.reshape(-1), len(padded_sprite), step, centre, _WEIGHTS, overlay)
    return overlay


@njit(nogil=True, cache=True)
def _sample(
    sprite: Sprite,
    side: int,
    step: tuple[float, float],
    centre: tuple[float, float],
    weights: NDArray[np.float32],
    overlay: Overlay,
) -> None:
    cos, sin = step
    first = (side - 1) / 2 - (_TAPS // 2 - 1)
    for row in range(len(overlay)):
        for column in range(len(overlay)):
            right, down = column - centre[0], row - centre[1]
            x, y = first + cos * right - sin * down, first + sin * right + cos * down
            if min(x, y) < 0 or max(x, y) >= side - _TAPS:
                continue
            left, top = int(x), int(y)
            across, along = int((x - left) * _PHASES), int((y - top) * _PHASES)
            corner, pixel = 4 * (top * side + left), 4 * (row * len(overlay) + column)
            _weigh(sprite, corner, 4 * side, weights, along, across, overlay, pixel)  # type: ignore[call-arg]


@intrinsic
def _weigh(
    _typing: Any,
    sprite: Any,
    corner: Any,
    stride: Any,
    weights: Any,
    along: Any,
    across: Any,
    overlay: Any,
    pixel: Any,
) -> tuple[Any, Any]:
    """overlay[pixel] = weights[along] @ (the square of the sprite at `corner`) @ weights[across].

    Places count elements. As loops, which Numba does not keep in vector registers, it takes three
    times as long.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, corner, stride, _, along, across, _, pixel = arguments
        whole, real, lane = corner.type, ir.FloatType(), ir.IntType(32)

        def address(argument: int, place: Any, item: Any, count: int) -> Any:
            array = context.make_array(signature.args[argument])(
                context, builder, arguments[argument]
            )
            vector = ir.VectorType(item, count)
            return builder.bitcast(builder.gep(array.data, [place]), vector.as_pointer())

        def lanes(vector: Any, chosen: list[int]) -> Any:
            return builder.shuffle_vector(vector, vector, ir.VectorType(lane, len(chosen))(chosen))

        def weighted_sum(phase: Any, terms: list[Any]) -> Any:
            taps = builder.load(address(3, builder.mul(phase, whole(_TAPS)), real, _TAPS), align=4)
            products = (
                builder.fmul(lanes(taps, [tap] * term.type.count), term)
                for tap, term in enumerate(terms)
            )
            return functools.reduce(builder.fadd, products)

        starts = [builder.add(corner, builder.mul(stride, whole(tap))) for tap in range(_TAPS)]
        rows = [builder.load(address(0, at, ir.IntType(8), 4 * _TAPS), align=1) for at in starts]
        mean_row = weighted_sum(
            along, [builder.uitofp(row, ir.VectorType(real, 4 * _TAPS)) for row in rows]
        )
        columns = [lanes(mean_row, [*range(4 * tap, 4 * tap + 4)]) for tap in range(_TAPS)]
        builder.store(weighted_sum(across, columns), address(6, pixel, real, 4), align=4)

    index = types.intp
    return types.void(sprite, index, index, weights, index, index, overlay, index), emit


@njit(nogil=True, cache=True)
def composite(overlay: Overlay, background: NDArray[np.uint8], pixels: NDArray[np.uint8]) -> None:
    """Fills (size, size, 1 or 3) pixels from the overlay and a (size, size) background."""
    for row in range(len(overlay)):
        for column in range(len(overlay)):
            behind = background[row, column] * (1 - overlay[row, column, 3] / 255)
            for channel in range(pixels.shape[2]):
                level = overlay[row, column, channel] + behind
                pixels[row, column, channel] = np.rint(min(max(level, 0), 255))
