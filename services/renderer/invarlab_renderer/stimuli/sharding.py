"""Filling a set's shards on the threads that all sets share, and reading them back."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from invarlab_core.shards import SHARD_IMAGES, Shard, read_shard, shard_keys, write_shard
from invarlab_core.store import Store

Task = Callable[[], None]

_IMAGES_PER_TASK = 16
# For all sets together. An eighth of an image's time needs the GIL, so more would queue for it.
_MAX_THREADS = 8
# Two shards are rendered while the one before them is written, unless they are larger than this.
_LARGE_SHARD_BYTES = 256 << 20


def write_missing_shards(
    store: Store,
    prefix: str,
    n_images: int,
    plan: Callable[[range], tuple[Shard, list[Task]]],
    threads: int,
    rows: Collection[int] | None = None,
) -> Generator[int, None, None]:
    """Writes the shards that `prefix` lacks, and yields the number of images stored so far.

    `plan` gives an empty shard for some images, and the tasks that fill it. It yields once at the
    start and once per shard written. Closing the generator stops the work. With `rows`, only the
    shards that hold those images count as missing.
    """
    stored = store.sizes(prefix)
    wanted = None if rows is None else {row // SHARD_IMAGES for row in rows}
    missing = {
        key: range(index * SHARD_IMAGES, min((index + 1) * SHARD_IMAGES, n_images))
        for index, key in enumerate(shard_keys(prefix, n_images))
        if key not in stored and (wanted is None or index in wanted)
    }
    done = n_images - sum(map(len, missing.values()))

    def start(key: str) -> tuple[str, Shard, list[Future[None]]]:
        shard, tasks = plan(missing[key])
        return key, shard, list(map(_shared_pool(threads).submit, tasks))

    started = map(start, missing)
    in_flight = deque(itertools.islice(started, 1))
    try:
        yield done
        if in_flight and in_flight[0][1].nbytes <= _LARGE_SHARD_BYTES:
            in_flight.extend(itertools.islice(started, 1))
        while in_flight:
            key, shard, tasks = in_flight[0]
            for task in tasks:
                task.result()
            in_flight.popleft()
            in_flight.extend(itertools.islice(started, 1))
            write_shard(store, key, shard)
            done += len(shard)
            yield done
    finally:
        wait([task for _, _, tasks in in_flight for task in tasks if not task.cancel()])


def batches(images: range, per_object: int) -> list[slice]:
    """Cuts a shard into tasks, between objects where possible so that each is loaded once."""
    step = _IMAGES_PER_TASK // per_object * per_object or _IMAGES_PER_TASK
    starts = range(-(images.start % step), len(images), step)
    return [slice(max(start, 0), start + step) for start in starts]


@functools.cache
def _shared_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(threads, _MAX_THREADS), thread_name_prefix="render")


class StoredRecords:
    """It holds one shard, so read in order. One that is missing is a FileNotFoundError."""

    def __init__(self, store: Store, prefix: str, n_images: int) -> None:
        self._keys = shard_keys(prefix, n_images)
        self._read = functools.lru_cache(1)(functools.partial(read_shard, store))

    def get(self, index: int, image_id: str) -> np.void:
        record: np.void = next(self.runs(index, [image_id]))[1][0]
        return record

    def runs(self, start: int, ids: Sequence[str]) -> Iterator[tuple[slice, Shard]]:
        """The images from `start` on, a shard's worth at a time, with their place among `ids`."""
        done = 0
        while done < len(ids):
            number, place = divmod(start + done, SHARD_IMAGES)
            part = slice(done, min(done + SHARD_IMAGES - place, len(ids)))
            records = self._read(self._keys[number])[place : place + len(ids) - done]
            for found, wanted in zip(records["id"].tolist(), ids[part], strict=True):
                if found != wanted:
                    raise ValueError(f"{self._keys[number]} holds {found} instead of {wanted}")
            yield part, records
            done = part.stop
