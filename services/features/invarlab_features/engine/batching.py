"""Cutting a stream of images into equal batches, and running them in order on a pool."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from typing import TypeVar

import numpy as np

from invarlab_core.errors import InputError
from invarlab_features.engine.interface import Images

READ_AHEAD_BYTES = 256 << 20

Item = TypeVar("Item")
Result = TypeVar("Result")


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


def in_order(
    pool: Executor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Generator[Result, None, None]:
    """Closing this drops the queued items, and waits for those under way."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) == ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def tasks_ahead(workers: int, task_bytes: int) -> int:
    """Spare tasks keep the workers busy while the caller handles a result."""
    return min(workers + 2, max(READ_AHEAD_BYTES // max(task_bytes, 1), 2))
