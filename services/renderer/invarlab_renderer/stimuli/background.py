"""Backgrounds: random phases under a fixed Fourier amplitude.

The usual size, 227, is prime, and its FFT is slow. A real image is instead a sum of cos-cos,
cos-sin, sin-cos and sin-sin waves, each of which is known from one quadrant: eight small matrix
products in all.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from invarlab_core.specs.stimuli import Background
from invarlab_renderer.stimuli.draws import random_words

Matrix = NDArray[np.float32]

_BLOCK_ROWS, _BLOCK_COLUMNS = 6, 32
# Rows whose length is a power of two would compete for the same lines of the processor's cache.
_SPARE_COLUMNS = 16
_PHASES = 4096
_ANGLES = 2 * np.pi * np.arange(_PHASES) / _PHASES
_PHASORS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)


def model_amplitude(background: Background, size: int) -> NDArray[np.float64]:
    """(size, size) amplitudes in the order of `numpy.fft.fft2`."""
    cycles = np.fft.fftfreq(size, 1 / size)
    fx, fy = cycles[None, :] / background.corner_x, cycles[:, None] / background.corner_y
    return np.asarray((1 + fx**2 + fy**2) ** -background.exponent, np.float64)


class PhaseNoise:
    """Images with one amplitude spectrum (size, size; in FFT order), mean and s.d."""

    def __init__(self, amplitude: NDArray[np.float64], mean: float, sd: float) -> None:
        self._size = size = len(amplitude)
        self._mean = np.float32(mean)
        amplitude = amplitude.copy()
        amplitude[0, 0] = 0
        amplitude /= amplitude.max()
        # By Parseval's theorem the s.d. is the same for any phases.
        amplitude *= sd * math.sqrt((1 - 1 / size**2) / np.sum(amplitude**2))

        # Frequencies (fy, fx) and (-fy, fx) each stand for their mirror image too. Along an axis
        # where -f is f, the two are one wave; where that holds for both, it has no mirror image.
        cycles = np.arange(size // 2 + 1)
        paired = 2 * cycles % size != 0
        rising = amplitude[np.ix_(cycles, cycles)] * (1 + (paired[:, None] | paired))
        falling = amplitude[np.ix_(-cycles, cycles)] * 2 * (paired[:, None] & paired)
        self._amplitudes = np.stack([rising, falling], axis=-1).astype(np.float32)
        # A wave with no mirror image is real: its phase is 0 or pi.
        self._phase_masks = np.where(paired, _PHASES - 1, _PHASES // 2).astype(np.uint32)

        rows = math.ceil(len(cycles) / _BLOCK_ROWS) * _BLOCK_ROWS
        columns = math.ceil(len(cycles) / _BLOCK_COLUMNS) * _BLOCK_COLUMNS + _SPARE_COLUMNS
        angles = 2 * np.pi / size * (np.outer(np.arange(rows), np.arange(columns)) % size)
        self._waves = np.stack([np.cos(angles), np.sin(angles)]).astype(np.float32)

    def draw(self, seed: int) -> NDArray[np.int16]:
        """(size, size) grey levels, rounded but not clipped to [0, 255]."""
        words = random_words(seed, len(self._amplitudes) ** 2)
        image = np.empty((self._size, self._size), np.int16)
        _draw(self._amplitudes, self._phase_masks, _PHASORS, words, self._waves, self._mean, image)
        return image


@njit(nogil=True, cache=True)
def _draw(
    amplitudes: NDArray[np.float32],
    phase_masks: NDArray[np.uint32],
    phasors: NDArray[np.float32],
    words: NDArray[np.uint32],
    waves: NDArray[np.float32],
    mean: np.float32,
    image: NDArray[np.int16],
) -> None:
    terms, scratch = np.zeros((2, *waves.shape), np.float32), np.empty_like(waves[0])
    _weigh_waves(amplitudes, phase_masks, phasors, words, terms)
    for i in range(2):
        for j in range(2):
            _multiply(waves[i], terms[i, j], scratch)
            _multiply(scratch, waves[j], terms[i, j])
    _mirror(terms, mean, image)


@njit(nogil=True, cache=True)
def _weigh_waves(
    amplitudes: NDArray[np.float32],
    phase_masks: NDArray[np.uint32],
    phasors: NDArray[np.float32],
    words: NDArray[np.uint32],
    terms: NDArray[np.float32],
) -> None:
    """Expands a cos(x + y + p) + b cos(x - y + q) into terms[cos or sin of y, cos or sin of x]."""
    count = len(amplitudes)
    for fy in range(count):
        for fx in range(count):
            word, mask = words[np.uint64(fy * count + fx)], phase_masks[fy] | phase_masks[fx]
            p, q = word & mask, word >> np.uint32(16) & mask
            a, b = amplitudes[fy, fx, 0], amplitudes[fy, fx, 1]
            a_cos, a_sin = a * phasors[p, 0], a * phasors[p, 1]
            b_cos, b_sin = b * phasors[q, 0], b * phasors[q, 1]
            terms[0, 0, fy, fx] = b_cos + a_cos
            terms[0, 1, fy, fx] = -b_sin - a_sin
            terms[1, 0, fy, fx] = b_sin - a_sin
            terms[1, 1, fy, fx] = b_cos - a_cos


@njit(nogil=True, cache=True)
def _mirror(quadrants: NDArray[np.float32], mean: np.float32, image: NDArray[np.int16]) -> None:
    """Adds up the four kinds of wave: only a sine changes sign in the mirrored half."""
    size = len(image)
    for row in range(size):
        y, sign = (row, np.float32(1)) if 2 * row <= size else (size - row, np.float32(-1))
        cos_cos, cos_sin = quadrants[0, 0, y], quadrants[0, 1, y]
        sin_cos, sin_sin = quadrants[1, 0, y], quadrants[1, 1, y]
        for x in range(size // 2 + 1):
            even, odd = cos_cos[x] + sign * sin_cos[x], cos_sin[x] + sign * sin_sin[x]
            image[row, x] = np.rint(mean + even + odd)
        for x in range(1, (size + 1) // 2):
            even, odd = cos_cos[x] + sign * sin_cos[x], cos_sin[x] + sign * sin_sin[x]
            image[row, np.uint64(size - x)] = np.rint(mean + even - odd)


@njit(nogil=True, cache=True)
def _multiply(a: Matrix, b: Matrix, out: Matrix) -> None:
    """Each matrix stands for its top left square, and is padded to whole blocks.

    BLAS would start threads of its own, and its rounding may change with their number. Here every
    sum runs in index order, whatever the vector width.
    """
    rows, columns = len(out), out.shape[1] - _SPARE_COLUMNS
    depth = min(rows, columns)
    for column in range(0, columns, _BLOCK_COLUMNS):
        for row in range(0, rows, _BLOCK_ROWS):
            _multiply_block(a, b, out, row, column, depth)  # type: ignore[call-arg]


@intrinsic
def _multiply_block(
    _typing: Any, a: Any, b: Any, out: Any, row: Any, column: Any, depth: Any
) -> tuple[Any, Any]:
    """Fills the block of out = a[:, :depth] @ b[:depth] whose top left corner is (row, column).

    Numba alone does not keep a block of sums in vector registers, which is worth a factor of two.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        helpers: Any = cgutils  # mostly untyped
        lanes = ir.VectorType(ir.FloatType(), _BLOCK_COLUMNS)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), _BLOCK_COLUMNS), None)
        row, column, depth = arguments[3:]
        rows = [builder.add(row, row.type(offset)) for offset in range(_BLOCK_ROWS)]

        def address(argument: int, indices: list[Any], item: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, arguments[argument])
            pointer = helpers.get_item_pointer(context, builder, kind, array, indices)
            return builder.bitcast(pointer, item.as_pointer())

        sums = [helpers.alloca_once_value(builder, lanes(None)) for _ in rows]
        with helpers.for_range(builder, depth) as loop:
            from_b = builder.load(address(1, [loop.index, column], lanes), align=4)
            for index, total in zip(rows, sums, strict=True):
                from_a = builder.load(address(0, [index, loop.index], lanes.element))
                spread = builder.insert_element(lanes(None), from_a, ir.IntType(32)(0))
                spread = builder.shuffle_vector(spread, spread, first_lane)
                product = builder.fmul(spread, from_b, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for index, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), address(2, [index, column], lanes), align=4)

    return types.void(a, b, out, types.intp, types.intp, types.intp), emit
