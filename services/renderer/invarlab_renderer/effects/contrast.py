"""Moves colours toward the background's mean."""

from dataclasses import replace
from functools import partial

import numpy as np

from invarlab_renderer.scene import Overlay, Scene


def apply(scene: Scene, contrast: float) -> Scene:
    return replace(scene, finish=partial(_with_contrast, contrast))


def _with_contrast(contrast: float, overlay: Overlay, mean: float) -> Overlay:
    """The object hides as much of the background as before."""
    grey = overlay[..., -1:] * (np.array([mean] * (overlay.shape[2] - 1) + [255], np.float32) / 255)
    return np.asarray(grey + contrast * (overlay - grey), np.float32)
