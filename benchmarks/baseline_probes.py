"""Reverse correlation as a lab would write it: every probe is a whole image in eager PyTorch."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.baseline_network import BATCH_SIZE, CHANNEL_MEANS, THREADS, _forward, _weights
from invarlab_features.engine import Probes


def probe_responses(
    image: NDArray[np.float64],
    seed: int,
    layer: str,
    units: NDArray[np.int64],
    probes: Probes,
    device: str = "cpu",
    which: NDArray[np.int64] | None = None,
    dtype: torch.dtype = torch.float32,
) -> NDArray[np.float64]:
    """The units' mean response to each probe, as (sign, row, column) with positive probes first.

    `which` holds flat indices into that shape; the result then has one value for each.
    """
    torch.set_num_threads(THREADS)
    weights = _weights(seed, device, dtype)
    means = torch.tensor(CHANNEL_MEANS, dtype=dtype, device=device).view(1, 3, 1, 1)
    chosen = torch.tensor(units, device=device)
    responses = []
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for grey in _probed_images(image, probes, device, which, dtype):
            maps = _forward(grey[:, None] - means, weights, layer)
            responses.append(maps.flatten(1)[:, chosen].double().mean(dim=1))
    flat = torch.cat(responses).cpu().numpy()
    return flat.reshape(2, probes.grid, probes.grid) if which is None else flat


def refine(
    image: NDArray[np.float64],
    seed: int,
    layer: str,
    units: NDArray[np.int64],
    probes: Probes,
    gain: float,
    device: str = "cpu",
    dtype: torch.dtype = torch.float32,
) -> NDArray[np.float64]:
    """The image after one iteration."""
    responses = probe_responses(image, seed, layer, units, probes, device, dtype=dtype).ravel()
    weights = torch.tensor(responses - responses.min(), device=device)
    if not weights.any():
        return image
    batches = _probed_images(image, probes, device, None, dtype)
    total = torch.zeros(image.shape, dtype=torch.float64, device=device)
    for batch, batch_weights in zip(batches, torch.split(weights, BATCH_SIZE), strict=True):
        total += torch.tensordot(batch_weights, batch.double(), dims=1)
    average: NDArray[np.float64] = (total / weights.sum()).cpu().numpy()
    return np.clip(image + gain * (average - image), 0, 255)


def _probed_images(
    image: NDArray[np.float64],
    probes: Probes,
    device: str,
    which: NDArray[np.int64] | None,
    dtype: torch.dtype,
) -> Iterator[torch.Tensor]:
    shape = (2, probes.grid, probes.grid)
    chosen = np.arange(np.prod(shape)) if which is None else which
    base = torch.tensor(image, dtype=dtype, device=device)
    centres = np.linspace(probes.first, probes.last, probes.grid)
    # In float64, so that rounding cannot move a pixel across the radius.
    squares = torch.tensor((np.arange(len(image)) - centres[:, None]) ** 2, device=device)
    bells = torch.exp(-squares / (2 * probes.sd**2)).to(dtype)
    indices = torch.tensor(np.stack(np.unravel_index(chosen, shape)), device=device)
    for sign, row, column in torch.split(indices, BATCH_SIZE, dim=1):
        peaks = probes.amplitude * (1 - 2 * sign.to(dtype))
        spots = (peaks[:, None] * bells[row])[:, :, None] * bells[column][:, None, :]
        inside = squares[row][:, :, None] + squares[column][:, None, :] <= probes.radius**2
        yield (base + spots * inside).clamp_(0, 255)
