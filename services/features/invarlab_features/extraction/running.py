"""A prepared network, with the workers that take images through it."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from invarlab_core.errors import InputError
from invarlab_features.engine.batching import Item, Result, in_order, tasks_ahead
from invarlab_features.engine.cpu_network import stay_on_this_thread
from invarlab_features.engine.interface import Floats, Images, Runtime
from invarlab_features.extraction.images import as_batches, groups_of
from invarlab_features.extraction.interface import Network
from invarlab_features.extraction.readouts import Reader, read_layers
from invarlab_features.zoo.interface import Preprocessing

# What one task may hold, and what all of a request's tasks may.
TASK_BYTES = 256 << 20
REQUEST_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class Running:
    network: Network
    preprocessing: Preprocessing
    runtime: Runtime
    pool: Executor
    workers: int
    task_images: int
    # Whether memory has run out in this request.
    was_short: bool

    def map(
        self, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
    ) -> Generator[Result, None, None]:
        limit = min(ahead, self.workers) if self.was_short else ahead
        return in_order(self.pool, partial(on_worker, work), items, limit)

    def ahead(self, readers: Sequence[Reader]) -> int:
        """How many tasks of `task_images` may be under way."""
        ahead = tasks_ahead(self.workers, 4 * self.task_images * sum(r.width for r in readers))
        if self.runtime.device == "cuda":
            return ahead
        held = 2 * self.task_images * self.network.held_bytes([reader.layer for reader in readers])
        # A queued task holds nothing, so the bound matters only if it leaves a worker idle.
        return ahead if self.workers * held <= REQUEST_BYTES else max(REQUEST_BYTES // held, 1)

    def layers(
        self, images: Sequence[Images], readers: Sequence[Reader], in_any_order: bool = False
    ) -> Iterator[tuple[int, list[Tensor]]]:
        """As `read_layers`, without the rows that fill the last batch."""
        size, device = self.network.batch_size, self.runtime.device
        last = (len(images) - 1) % size + 1
        for place, batches in read_layers(
            self.network,
            as_batches(images, self.preprocessing, size, device),
            readers,
            in_any_order,
        ):
            batches[-1] = batches[-1][:last]
            yield place, batches

    def responses(
        self, images: Iterable[Images], readers: Sequence[Reader]
    ) -> Generator[list[Floats], None, None]:
        """For each group of images in order, one (image, unit) array for each reader."""
        pinned = self.runtime.device == "cuda"

        def read(group: list[Images]) -> list[Tensor]:
            arrays = [torch.empty(len(group), each.width, pin_memory=pinned) for each in readers]
            for place, batches in self.layers(group, readers):
                by_batch = torch.split(arrays[place], len(batches[0]))
                for rows, batch in zip(by_batch, batches, strict=True):
                    rows.copy_(batch, non_blocking=True)
            if pinned:
                torch.cuda.current_stream().synchronize()
            for reader, array in zip(readers, arrays, strict=True):
                if not np.isfinite(array.numpy()).all():
                    raise self.not_finite(reader)
            return arrays

        for arrays in self.map(read, groups_of(self.task_images, images), self.ahead(readers)):
            yield [array.numpy() for array in arrays]

    def not_finite(self, reader: Reader) -> InputError:
        name = reader.layer.name
        if self.runtime.precision == "float16":
            return half_refused(f"overflows at or before {name}")
        return InputError(
            f"The responses of {name} are not finite. Choose earlier layers, or check the weights "
            "and the preprocessing.",
            "layers",
        )


def task_images(network: Network, readers: Sequence[Reader]) -> int:
    """Whole batches, unless the read-outs are so wide that a batch must be mostly filling."""
    read_bytes = max(4 * sum(reader.width for reader in readers), 1)
    held_bytes = network.held_bytes([reader.layer for reader in readers])
    batches = min(network.batches_per_task, TASK_BYTES // (held_bytes + read_bytes))
    return max(min(network.batch_size * max(batches, 1), TASK_BYTES // read_bytes), 1)


def half_refused(reason: str) -> InputError:
    return InputError(f"float16 {reason}; choose bfloat16 or float32", "precision")


def on_worker(work: Callable[[Item], Result], item: Item) -> Result:
    stay_on_this_thread()
    with torch.inference_mode():
        return work(item)
