"""From 8-bit images of any size to a network's input."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from PIL import Image

from invarlab_core.pixels import squared
from invarlab_features.engine.interface import Images
from invarlab_features.zoo.interface import Preprocessing


def groups_of(size: int, images: Iterable[Images]) -> Iterator[list[Images]]:
    remaining = iter(images)
    while group := list(islice(remaining, size)):
        yield group


def as_batches(
    images: Sequence[Images], preprocessing: Preprocessing, batch_size: int, device: str
) -> list[torch.Tensor]:
    """(batch, 3, size, size) inputs. Copies of the last image fill the last batch."""
    size = preprocessing.size
    mean, sd = (
        torch.tensor(values, dtype=torch.float32, device=device).view(-1, 1, 1)
        for values in (preprocessing.mean, preprocessing.sd)
    )
    batches = []
    for group in groups_of(batch_size, images):
        channels = 3 if any(image.ndim == 3 for image in group) else 1
        shape = (batch_size, size, size, channels)
        pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=device == "cuda")
        rows = pixels.numpy()
        for row, image in zip(rows, group, strict=False):
            row[:] = resized(image, preprocessing).reshape(size, size, -1)
        rows[len(group) :] = rows[len(group) - 1]
        planes = pixels.to(device, non_blocking=True).permute(0, 3, 1, 2).expand(-1, 3, -1, -1)
        batches.append(planes.contiguous().float().div_(255).sub_(mean).div_(sd))
    return batches


def trial_batch(
    seeds: Sequence[int], preprocessing: Preprocessing, batch_size: int, device: str
) -> torch.Tensor:
    """Smooth patches under fine noise, which drive a network about as photographs do."""
    images = []
    for seed in seeds[:batch_size]:
        rng = np.random.default_rng(seed)
        patches = resized(rng.integers(0, 256, (6, 6, 3), np.uint8), preprocessing)
        images.append(patches // 4 * 3 + rng.integers(0, 64, patches.shape, np.uint8))
    return as_batches(images, preprocessing, batch_size, device)[0]


def resized(image: Images, preprocessing: Preprocessing) -> Images:
    size = preprocessing.size
    if image.shape[:2] == (size, size):
        return image
    return np.asarray(squared(Image.fromarray(image), size, preprocessing.interpolation))
