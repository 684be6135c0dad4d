"""The one form that every mesh takes after import."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Mesh:
    """+Y is up, it faces +Z, and its bounding box has centre 0 and half-diagonal 1."""

    vertices: NDArray[np.float32]  # (n, 3)
    faces: NDArray[np.int32]  # (m, 3)
