"""Backgrounds: random phases under a fixed Fourier amplitude.

The usual size, 227, is prime, and its FFT is slow. A real image is instead a sum of cos-cos,
cos-sin, sin-cos and sin-sin waves, each of which is known from one quadrant: eight small matrix
products in all.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from invarlab_core.specs.stimuli import Background
from invarlab_renderer.stimuli.draws import random_words
from invarlab_renderer.stimuli.products import COLUMN_MULTIPLE, ROW_MULTIPLE, transform_in_place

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

        rows = math.ceil(len(cycles) / ROW_MULTIPLE) * ROW_MULTIPLE
        columns = math.ceil(len(cycles) / COLUMN_MULTIPLE) * COLUMN_MULTIPLE
        angles = 2 * np.pi / size * (np.outer(np.arange(rows), np.arange(columns)) % size)
        self._waves = np.stack([np.cos(angles), np.sin(angles)]).astype(np.float32)

    def draw(self, seed: int) -> NDArray[np.int16]:
        """(size, size) grey levels, rounded but not clipped to [0, 255]."""
        words = random_words(seed, len(self._amplitudes) ** 2)
        terms = np.zeros((2, *self._waves.shape), np.float32)
        _weigh_waves(self._amplitudes, self._phase_masks, _PHASORS, words, terms)
        transform_in_place(terms, self._waves, np.empty_like(self._waves[0]))
        image = np.empty((self._size, self._size), np.int16)
        _mirror(terms, self._mean, image)
        return image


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
