"""Blurs with a Gaussian, whose s.d. is in pixels."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from invarlab_renderer.scene import Overlay, Scene


def apply(scene: Scene, sd: float) -> Scene:
    return replace(scene, finish=partial(_blurred, sd))


def _blurred(sd: float, overlay: Overlay, _mean: float) -> Overlay:
    """By its transfer function, since a sampled kernel is too narrow below one pixel."""
    size = len(overlay)
    padded = 32 * math.ceil((size + 5 * sd) / 32)
    gain = np.exp(-2 * (np.pi * sd * np.fft.rfftfreq(padded)) ** 2).astype(np.float32)
    planes: NDArray[np.floating] = overlay.transpose(2, 0, 1)
    for _ in range(2):
        # Left to pad them itself, NumPy would not transform several rows at once.
        planes = np.pad(planes, ((0, 0), (0, 0), (0, padded - size)))
        planes = np.fft.irfft(np.fft.rfft(planes) * gain)[..., :size].swapaxes(1, 2)
    return np.ascontiguousarray(planes.transpose(1, 2, 0), np.float32)
