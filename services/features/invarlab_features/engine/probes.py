"""The Gaussian spots that reverse correlation adds to an image."""

from dataclasses import dataclass
from functools import lru_cache
from math import floor, isfinite
from numbers import Integral, Real

import numpy as np

from invarlab_core.errors import InputError
from invarlab_features.engine.interface import Doubles, Indices

WHITE = 255.0
# The order of the first axis of probe responses.
SIGNS = (1.0, -1.0)
# Of all spots together: 256 MB, twelve times the default design's.
MAX_SPOT_PIXELS = 2**25


@dataclass(frozen=True)
class Probes:
    """+-amplitude * exp(-d^2 / (2 sd^2)) at distance d from a centre, and 0 where d > radius.

    On each axis there are `grid` centres, evenly spaced from pixel `first` to pixel `last`.
    Pixels count from 0, and centres are not rounded to them.
    """

    amplitude: float = 76.5
    sd: float = 5.0
    radius: float = 16
    grid: int = 50
    first: float = 5
    last: float = 221

    def __post_init__(self) -> None:
        for name in ("amplitude", "sd", "radius"):
            require_positive(name, getattr(self, name))
        if not isinstance(self.grid, Integral) or self.grid < 1:
            raise InputError(f"grid must be a whole number above 0, not {self.grid!r}", "grid")
        if not 0 <= self.first <= self.last:
            raise InputError(
                f"probes need 0 <= first <= last, not {self.first} and {self.last}", "first"
            )


@dataclass(frozen=True, eq=False)
class Spots:
    """The positive probes, each cut to a square that lies inside the image.

    `values[i, j]` is the square whose top row is `starts[i]` and whose left column is `starts[j]`.
    """

    starts: Indices
    values: Doubles

    @property
    def grid(self) -> int:
        return len(self.starts)

    @property
    def width(self) -> int:
        return len(self.values[0, 0])

    def apply(self, image: Doubles, sign: int, row: int, column: int) -> Doubles:
        """The whole image with one probe; `sign` indexes SIGNS."""
        top, left = self.starts[row], self.starts[column]
        probed = image.copy()
        square = probed[top : top + self.width, left : left + self.width]
        np.clip(square + SIGNS[sign] * self.values[row, column], 0, WHITE, out=square)
        return probed


@lru_cache(maxsize=2)
def lay_out(probes: Probes, image_size: int) -> Spots:
    if not probes.last <= image_size - 1:
        raise InputError(f"last is {probes.last}, but pixels end at {image_size - 1}", "last")
    if probes.grid > image_size:
        raise InputError(f"grid must be at most {image_size}, not {probes.grid}", "grid")
    width = min(floor(2 * probes.radius) + 1, image_size)
    if (probes.grid * width) ** 2 > MAX_SPOT_PIXELS:
        raise InputError(
            f"{probes.grid} x {probes.grid} probes of radius {probes.radius} need too much "
            "memory; lower grid or radius",
            "grid",
        )
    centres = np.linspace(probes.first, probes.last, probes.grid)
    starts = np.clip(np.ceil(centres - probes.radius), 0, image_size - width).astype(np.int64)
    squares = (starts[:, None] + np.arange(width) - centres[:, None]) ** 2
    distances = squares[:, None, :, None] + squares[None, :, None, :]
    values = probes.amplitude * np.exp(-distances / (2 * probes.sd**2))
    values[distances > probes.radius**2] = 0
    if not values.max() > 0:
        raise InputError("the probes fall between pixels; raise sd or radius", "radius")
    return Spots(starts, values)


def checked_image(image: Doubles, size: int) -> Doubles:
    """A float64 copy of an image that is fit to probe."""
    if image.shape != (size, size) or image.dtype.kind not in "fiu":
        raise InputError(
            f"the image must be {size} x {size} grey levels, not {image.dtype} of shape "
            f"{image.shape}",
            "image",
        )
    if not ((image >= 0) & (image <= WHITE)).all():
        raise InputError(f"the image's grey levels must be from 0 to {WHITE:.0f}", "image")
    return np.array(image, np.float64, order="C")


def require_positive(field: str, value: float) -> None:
    if not (isinstance(value, Real) and isfinite(value) and value > 0):
        raise InputError(f"{field} must be a finite number above 0, not {value!r}", field)
