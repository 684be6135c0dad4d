"""The products of each read-out over a set of images, in bounded memory."""

import hashlib
import math
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from invarlab_features.engine.batching import tasks_ahead
from invarlab_features.engine.interface import Images
from invarlab_features.extraction.images import groups_of, resized
from invarlab_features.extraction.interface import Products
from invarlab_features.extraction.product_kernels import BLOCK_UNITS
from invarlab_features.extraction.products import Noise, Sums, products
from invarlab_features.extraction.readouts import Reader
from invarlab_features.extraction.running import Running
from invarlab_features.extraction.spill import Spill

# Values in one task's range of units. It does not depend on the workers, and nor do the sums.
TASK_VALUES = {"cpu": 1 << 23, "cuda": 1 << 25}
# What all the images may hold together while they pause at a layer.
PAUSED_BYTES = 768 << 20

# A share of the work that is done, or a read-out's place and products.
Event = float | tuple[int, Products]


@dataclass
class Comparison:
    running: Running
    readers: Sequence[Reader]
    images: Callable[[], Iterable[Images]]
    n_images: int
    zscore: bool

    def __post_init__(self) -> None:
        self._twins: list[int] = []

    def paused_bytes(self) -> int:
        network = self.running.network
        padded = -(-self.n_images // network.batch_size) * network.batch_size
        return padded * network.held_bytes([reader.layer for reader in self.readers])

    def fits_memory(self) -> bool:
        room = PAUSED_BYTES
        if self.running.runtime.device == "cuda":
            room = torch.cuda.get_device_properties().total_memory // 8
        # Matrices wait here if they are asked for in another order than they are made.
        matrices = 8 * self.n_images**2 * len(self.readers)
        return self.paused_bytes() <= room and matrices <= PAUSED_BYTES // 4

    def side_by_side(self) -> Generator[Event, None, None]:
        """All images go through the network together, and no layer outlives its products."""
        running, batch_size = self.running, self.running.network.batch_size
        share = -(-self.n_images // (running.workers * batch_size)) * batch_size
        groups = groups_of(share, (resized(x, running.preprocessing) for x in self._noting_twins()))
        streams = [running.layers(group, self.readers, in_any_order=True) for group in groups]
        found: dict[int, Products] = {}
        sent = 0
        for done in range(len(self.readers)):
            paused = list(running.map(next, streams, running.workers))
            place, batches = paused[0][0], [batch for _, batches in paused for batch in batches]
            found[place] = _result(self._products(self.readers[place], partial(_slices, batches)))
            del paused, batches
            while sent in found:
                yield sent, found.pop(sent)
                sent += 1
            yield (done + 1) / len(self.readers)

    def spilled(
        self, passes: Sequence[range], scratch: Path | None
    ) -> Generator[Event, None, None]:
        """Each pass takes every image through the network, for some of the read-outs."""
        for number, places in enumerate(passes):
            readers = [self.readers[place] for place in places]
            with tempfile.TemporaryFile(dir=scratch) as file:
                for event in self._pass(
                    readers, Spill(file, self.n_images, [r.width for r in readers])
                ):
                    if isinstance(event, float):
                        yield (number + event) / len(passes)
                    else:
                        yield places[event[0]], event[1]

    def _pass(self, readers: Sequence[Reader], spill: Spill) -> Iterator[Event]:
        running = self.running

        def write(task: tuple[int, list[Images]]) -> int:
            number, group = task
            for place, batches in running.layers(group, readers, in_any_order=True):
                starts = accumulate(map(len, batches), initial=number * running.task_images)
                for start, batch in zip(starts, batches, strict=False):
                    spill.write(place, start, batch.cpu().numpy())
            return len(group)

        def read(place: int, start: int, stop: int) -> list[Tensor]:
            return [torch.from_numpy(spill.read(place, start, stop)).to(running.runtime.device)]

        tasks = enumerate(groups_of(running.task_images, self._noting_twins()))
        for n_written in accumulate(running.map(write, tasks, running.ahead(readers))):
            yield n_written / self.n_images / 2
        before, total = 0, sum(reader.width for reader in readers)
        for place, reader in enumerate(readers):
            for step in self._products(reader, partial(read, place)):
                yield (
                    (place, step)
                    if isinstance(step, Products)
                    else 0.5 + (before + step) / total / 2
                )
            before += reader.width

    def _products(
        self, reader: Reader, values: Callable[[int, int], list[Tensor]]
    ) -> Iterator[int | Products]:
        """The number of units done, now and then, and last the products."""
        running, n = self.running, self.n_images
        step = max(TASK_VALUES[running.runtime.device] // n // BLOCK_UNITS, 1) * BLOCK_UNITS
        ranges = [(at, min(at + step, reader.width)) for at in range(0, reader.width, step)]
        ahead = min(tasks_ahead(running.workers, 3 * n * n), running.workers + 1)

        def squares(units: tuple[int, int]) -> float:
            return sum(float(batch.double().square_().sum()) for batch in values(*units))

        noise = None
        if self.zscore:
            size = math.sqrt(sum(running.map(squares, ranges, ahead)) / n / reader.width)
            noise = Noise.of(size, running.runtime.precision)

        def multiply(units: tuple[int, int]) -> Sums:
            return products(values(*units), noise)

        matrix, squared_length = np.zeros((n + 2, n + 2)), 0.0
        for (_, stop), sums in zip(ranges, running.map(multiply, ranges, ahead), strict=True):
            with np.errstate(invalid="ignore"):
                matrix += sums.matrix
            squared_length += sums.squared_length
            yield stop
        matrix = np.triu(matrix)
        matrix += np.triu(matrix, 1).T
        if not np.isfinite(matrix).all():
            if running.runtime.precision == "float16":
                raise running.not_finite(reader)
            matrix[:], squared_length = np.nan, math.nan
        # A library may round two rows differently, and identical images must be at distance 0.
        rows = [*self._twins, n, n + 1]
        if len(set(rows)) < len(rows):
            matrix = matrix[np.ix_(rows, rows)]
        yield Products(matrix, math.sqrt(squared_length))

    def _noting_twins(self) -> Iterator[Images]:
        first: dict[object, int] = {}
        self._twins = []
        for row, image in enumerate(self.images()):
            key = (image.shape, hashlib.sha256(np.ascontiguousarray(image).data).digest())
            self._twins.append(first.setdefault(key, row))
            yield image


def _slices(batches: Sequence[Tensor], start: int, stop: int) -> list[Tensor]:
    return [batch[:, start:stop] for batch in batches]


def _result(steps: Iterable[int | Products]) -> Products:
    return next(step for step in steps if isinstance(step, Products))
