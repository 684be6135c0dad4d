"""Backgrounds: random phases under a fixed Fourier amplitude.

The usual size, 227, is prime, and its FFT is slow. A real image is instead a sum of cos-cos,
cos-sin, sin-cos and sin-sin waves, each of which is known from one quadrant: eight small matrix
products in all. They avoid BLAS, whose rounding may change with its thread count.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from invarlab_core.specs.stimuli import Background
from invarlab_renderer.stimuli.draws import random_words

_PHASES = 4096
_ANGLES = 2 * np.pi * np.arange(_PHASES) / _PHASES
_PHASORS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)
_ROW_MULTIPLE = 4  # the block of _multiply
_COLUMN_MULTIPLE = 64  # whole SIMD iterations


def model_amplitude(background: Background, size: int) -> NDArray[np.float64]:
    """(size, size) amplitudes in the order of `numpy.fft.fft2`."""
    cycles = np.fft.fftfreq(size, 1 / size)
    fx, fy = cycles[None, :] / background.corner_x, cycles[:, None] / background.corner_y
    return np.asarray((1 + fx**2 + fy**2) ** -background.exponent, np.float64)


class PhaseNoise:
    """Images with one amplitude spectrum (size, size; in FFT order), mean and s.d."""

    def __init__(self, amplitude: NDArray[np.float64], mean: float, sd: float) -> None:
        self._size = size = len(amplitude)
        self._mean = float(mean)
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

        rows = math.ceil(len(cycles) / _ROW_MULTIPLE) * _ROW_MULTIPLE
        columns = math.ceil(len(cycles) / _COLUMN_MULTIPLE) * _COLUMN_MULTIPLE
        angles = 2 * np.pi / size * (np.outer(np.arange(rows), np.arange(columns)) % size)
        self._waves = np.stack([np.cos(angles), np.sin(angles)]).astype(np.float32)

    def draw(self, seed: int) -> NDArray[np.int16]:
        """(size, size) grey levels, rounded but not clipped to [0, 255]."""
        words = random_words(seed, len(self._amplitudes) ** 2)
        terms = np.zeros((2, *self._waves.shape), np.float32)
        _weigh_waves(self._amplitudes, self._phase_masks, _PHASORS, words, terms)
        image = np.empty((self._size, self._size), np.int16)
        _sum_waves(terms, self._waves, np.empty_like(self._waves[0]), self._mean, image)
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


@njit(nogil=True, cache=True, fastmath={"contract"})
def _multiply(a: NDArray[np.float32], b: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    """out = a[:, :len(b)] @ b, in 4 x 4 blocks of `a` so that each load serves four products."""
    for i in range(len(out)):
        for j in range(out.shape[1]):
            out[i, j] = 0
    for i in range(0, len(out), 4):
        out0, out1, out2, out3 = out[i], out[i + 1], out[i + 2], out[i + 3]
        for k in range(0, len(b), 4):
            p0, p1, p2, p3 = a[i, k], a[i, k + 1], a[i, k + 2], a[i, k + 3]
            q0, q1, q2, q3 = a[i + 1, k], a[i + 1, k + 1], a[i + 1, k + 2], a[i + 1, k + 3]
            r0, r1, r2, r3 = a[i + 2, k], a[i + 2, k + 1], a[i + 2, k + 2], a[i + 2, k + 3]
            s0, s1, s2, s3 = a[i + 3, k], a[i + 3, k + 1], a[i + 3, k + 2], a[i + 3, k + 3]
            for j in range(out.shape[1]):
                b0, b1, b2, b3 = b[k, j], b[k + 1, j], b[k + 2, j], b[k + 3, j]
                out0[j] = out0[j] + p0 * b0 + p1 * b1 + p2 * b2 + p3 * b3
                out1[j] = out1[j] + q0 * b0 + q1 * b1 + q2 * b2 + q3 * b3
                out2[j] = out2[j] + r0 * b0 + r1 * b1 + r2 * b2 + r3 * b3
                out3[j] = out3[j] + s0 * b0 + s1 * b1 + s2 * b2 + s3 * b3


@njit(nogil=True, cache=True)
def _sum_waves(
    terms: NDArray[np.float32],
    waves: NDArray[np.float32],
    scratch: NDArray[np.float32],
    mean: float,
    image: NDArray[np.int16],
) -> None:
    """Transforms `terms` in place into one quadrant each, and mirrors them into the image."""
    for along_y in range(2):
        for along_x in range(2):
            _multiply(waves[along_y], terms[along_y, along_x], scratch)
            _multiply(scratch, waves[along_x], terms[along_y, along_x])

    size = len(image)
    for row in range(size):
        y, sign = (row, 1.0) if 2 * row <= size else (size - row, -1.0)
        for x in range(size // 2 + 1):
            even = mean + terms[0, 0, y, x] + sign * terms[1, 0, y, x]
            odd = terms[0, 1, y, x] + sign * terms[1, 1, y, x]
            image[row, -x] = np.rint(even - odd)
            image[row, x] = np.rint(even + odd)
