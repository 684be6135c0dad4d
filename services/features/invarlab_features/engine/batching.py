"""Cutting a stream of images into equal batches, and running them in order on a pool."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor, Future

import numpy as np

from invarlab_core.errors import InputError
from invarlab_features.engine.interface import BatchReader, Floats, Images


def full_batches(
    chunks: Iterable[Images], batch_size: int, image_size: int
) -> Iterator[tuple[Images, int]]:
    """Copies of the images, `batch_size` at a time, with the number that are not padding."""
    shape = (batch_size, image_size, image_size)
    batch, filled = np.empty(shape, np.uint8), 0
    for chunk in chunks:
        if chunk.dtype != np.uint8 or chunk.shape[1:] != shape[1:]:
            raise InputError(
                f"the model takes 8-bit grey images of {image_size} x {image_size}, "
                f"but got {chunk.dtype} images of shape {chunk.shape[1:]}",
                "images",
            )
        while len(chunk):
            taken = min(len(chunk), batch_size - filled)
            batch[filled : filled + taken] = chunk[:taken]
            chunk, filled = chunk[taken:], filled + taken
            if filled == batch_size:
                yield batch, filled
                batch, filled = np.empty(shape, np.uint8), 0
    if filled:
        batch[filled:] = 0
        yield batch, filled


def read_in_order(
    pool: Executor, read: BatchReader, batches: Iterable[tuple[Images, int]], ahead: int
) -> Generator[list[Floats], None, None]:
    """Responses batch by batch, with at most `ahead` batches queued, running or waiting."""

    def read_without_padding(batch: Images, n_images: int) -> list[Floats]:
        return [responses[:n_images] for responses in read(batch)]

    pending: deque[Future[list[Floats]]] = deque()
    try:
        for batch, n_images in batches:
            pending.append(pool.submit(read_without_padding, batch, n_images))
            if len(pending) == ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
