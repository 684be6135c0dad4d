"""`alexnet_caffe` as a lab would write it: eager PyTorch on RGB, 32 images at a time.

It shares only the weights with the engine, so the tests use it as their reference.
"""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from invarlab_features.engine import alexnet

BATCH_SIZE = 32
# Read now, because the engine's workers lower the default that later threads start with.
THREADS = torch.get_num_threads()
CHANNEL_MEANS = (122.7, 116.7, 104.0)
# layer: stride, padding, groups
CONVOLUTIONS = {
    "relu1": (4, 0, 1),
    "relu2": (1, 2, 2),
    "relu3": (1, 1, 1),
    "relu4": (1, 1, 2),
    "relu5": (1, 1, 2),
}


@lru_cache(maxsize=2)
def _weights(seed: int, device: str, dtype: torch.dtype) -> dict[str, torch.Tensor]:
    return {
        name: torch.from_numpy(w).to(device, dtype) for name, w in alexnet.weights(seed).items()
    }


def _forward(x: torch.Tensor, weights: dict[str, torch.Tensor], layer: str) -> torch.Tensor:
    for name, (stride, padding, groups) in CONVOLUTIONS.items():
        x = F.relu(F.conv2d(x, weights[name], stride=stride, padding=padding, groups=groups))
        if name == layer:
            return x
        if name in ("relu1", "relu2"):
            x = F.max_pool2d(F.local_response_norm(x, 5, alpha=1e-4, beta=0.75, k=1.0), 3, 2)
    raise ValueError(f"unknown layer {layer!r}")


def responses(
    images_uint8: NDArray[np.uint8],
    seed: int,
    layer: str = "relu5",
    device: str = "cpu",
    units: NDArray[np.int64] | None = None,
    dtype: torch.dtype = torch.float32,
) -> NDArray[np.float32]:
    """(image, unit) responses to grey (image, 227, 227) images, computed in `dtype`."""
    torch.set_num_threads(THREADS)
    weights = _weights(seed, device, dtype)
    means = torch.tensor(CHANNEL_MEANS, dtype=dtype, device=device).view(1, 3, 1, 1)
    chosen = slice(None) if units is None else torch.tensor(units, device=device)
    batches = []
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for start in range(0, len(images_uint8), BATCH_SIZE):
            grey = torch.tensor(images_uint8[start : start + BATCH_SIZE]).to(device)
            rgb = grey[:, None].to(dtype) - means
            batches.append(_forward(rgb, weights, layer).flatten(1)[:, chosen].float().cpu())
    return torch.cat(batches).numpy()
