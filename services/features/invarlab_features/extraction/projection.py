"""A sparse random projection that needs a byte or two for each unit.

The output has up to eight parts, and every unit is added to one value in each, with a random sign.
For each part the units are cut into runs of its length, and each run is turned by a random offset.
Two units then meet in a part with a chance of at most 1 / length, so squared distances are kept on
average, with the relative s.d. sqrt(2 / size) of a Gaussian matrix.
"""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from invarlab_core.errors import InputError
from invarlab_core.hashing import item_seed
from invarlab_features.engine.cpu_kernels import kernel
from invarlab_features.engine.interface import Doubles, Floats
from invarlab_features.extraction.interface import Projection

PARTS, MIN_PART = 8, 32
MAX_SIZE = 1 << 20


class Projector:
    def __init__(self, projection: Projection, n_units: int, device: str) -> None:
        size = projection.size
        if not 1 <= size <= MAX_SIZE:
            raise InputError(f"a projection's size must be from 1 to {MAX_SIZE:,}", "projection")
        # Raw bits, whose stream NumPy keeps the same in all versions.
        bits = np.random.PCG64(item_seed(projection.seed, "projection", f"{n_units}:{size}"))
        signs = bits.random_raw(-(-n_units // 8)).astype("<u8").view(np.uint8)[:n_units]
        self._signs = torch.from_numpy(signs).to(device)
        n_parts = min(PARTS, max(size // MIN_PART, 1))
        self._parts = []
        for start, stop in pairwise(size * part // n_parts for part in range(n_parts + 1)):
            length = stop - start
            offsets = (bits.random_raw(-(-n_units // length)) % length).astype(np.int32)
            self._parts.append((length, torch.from_numpy(offsets).to(device)))

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        """(batch, unit) to (batch, size), summed in float64."""
        fold = _fold_tensors if values.is_cuda else _fold_arrays
        parts = [fold(values, self._signs, bit, *part) for bit, part in enumerate(self._parts)]
        return torch.cat(parts, 1).mul_(len(parts) ** -0.5).float()


def _fold_tensors(
    values: torch.Tensor, signs: torch.Tensor, bit: int, length: int, offsets: torch.Tensor
) -> torch.Tensor:
    """By gathering, since sums scattered on a GPU come in no fixed order."""
    signed = torch.where((signs >> bit & 1).bool(), -values, values)
    runs = F.pad(signed, (0, len(offsets) * length - len(signs))).view(len(values), -1, length)
    sources = (torch.arange(length, device=values.device) - offsets[:, None]) % length
    return runs.gather(2, sources.expand_as(runs)).sum(1, dtype=torch.float64)


def _fold_arrays(
    values: torch.Tensor, signs: torch.Tensor, bit: int, length: int, offsets: torch.Tensor
) -> torch.Tensor:
    sums = np.zeros((len(values), 2, length))
    _add_runs(
        values.numpy(),
        signs.numpy(),
        np.uint8(1 << bit),
        offsets.numpy(),
        sums.reshape(len(sums), -1),
    )
    return torch.from_numpy(sums.sum(axis=1))


@kernel
def _add_runs(
    values: Floats,
    signs: NDArray[np.uint8],
    mask: np.uint8,
    offsets: NDArray[np.int32],
    sums: Doubles,
) -> None:
    """`sums` has twice a run's length, so that no run needs to wrap around."""
    length = sums.shape[1] // 2
    for image in range(len(values)):
        for number, offset in enumerate(offsets):
            run = values[image, number * length : (number + 1) * length]
            bits, target = signs[number * length :], sums[image, offset:]
            for unit in range(len(run)):
                target[unit] += -run[unit] if bits[unit] & mask else run[unit]
