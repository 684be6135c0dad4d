"""The front of extraction: checks a request, loads its network, and keeps memory in bounds."""

import logging
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from typing import Any

import torch

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_features.engine import Engine, Runtime
from invarlab_features.engine.batching import Result
from invarlab_features.engine.cpu_network import stay_on_this_thread
from invarlab_features.engine.interface import Floats, Images
from invarlab_features.extraction import runtimes, spill
from invarlab_features.extraction.comparison import Comparison, Event
from invarlab_features.extraction.interface import Network, Readout, n_units
from invarlab_features.extraction.memory import LoadedNetworks, release_freed_memory
from invarlab_features.extraction.readouts import Reader
from invarlab_features.extraction.running import TASK_BYTES, Running, half_refused, task_images
from invarlab_features.extraction.torch_networks import prepare_module
from invarlab_features.zoo.interface import Identity, Layer, ModelChoice, Outline, Uploads
from invarlab_features.zoo.zoo import Zoo

# One keeps the workers busy while the other loads its network. More would only take memory.
RUNNING_REQUESTS = 2

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Source:
    """A model that its caller may use, and what would run it."""

    choice: ModelChoice
    uploads: Uploads
    outline: Outline
    identity: Identity
    runtime: Runtime
    # Asked while a request waits for its turn.
    is_wanted: Callable[[], bool]


@dataclass(frozen=True, eq=False)
class _Loaded:
    network: Network
    # Why its precision cannot give a layer, by the layer's name.
    lost: dict[str, str] = field(default_factory=dict)

    @property
    def n_bytes(self) -> int:
        return self.network.n_bytes


class Extractor:
    """Shares the engine's device and workers. Safe to call from several threads."""

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings
        self.zoo = Zoo(
            settings.weights,
            settings.weights_mirror,
            settings.offline,
            settings.max_model_bytes,
            settings.threads,
        )
        self._loaded = LoadedNetworks[_Loaded](settings.loaded_model_bytes)
        self._turns = threading.Semaphore(RUNNING_REQUESTS)
        runtimes.configure_libraries()

    def source(
        self,
        choice: ModelChoice,
        uploads: Uploads,
        backend: str = "auto",
        precision: str = "float32",
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> Source:
        runtime = runtimes.choose_runtime(choice, backend, precision, self._engine.device)
        outline, identity = self.zoo.outline(choice, uploads), self.zoo.identify(choice, uploads)
        return Source(choice, uploads, outline, identity, runtime, is_wanted)

    def try_out(self, source: Source, layers: Sequence[Layer]) -> None:
        """Raise now what loading the network for these layers would raise."""
        readers = self.readers(source, [Readout(layer.name) for layer in layers])
        list(self.responses(source, readers, lambda: ()))

    def readers(self, source: Source, readouts: Sequence[Readout]) -> list[Reader]:
        if not readouts:
            raise InputError("ask for at least one read-out", "readouts")
        return [Reader(readout, source.outline, source.runtime.device) for readout in readouts]

    def responses(
        self, source: Source, readers: Sequence[Reader], images: Callable[[], Iterable[Images]]
    ) -> Generator[list[Floats], None, None]:
        """For each group of images in order, one (image, unit) array for each reader.

        `images` gives 8-bit grey or RGB arrays of any size, anew each time that it is called.
        """
        answered = 0

        def attempt(running: Running) -> Generator[list[Floats], None, None]:
            nonlocal answered
            with closing(running.responses(islice(images(), answered, None), readers)) as groups:
                for arrays in groups:
                    answered += len(arrays[0])
                    yield arrays

        return self._attempts(source, readers, attempt)

    def products(
        self,
        source: Source,
        readers: Sequence[Reader],
        images: Callable[[], Iterable[Images]],
        n_images: int,
        zscore: bool,
    ) -> Generator[Event, None, None]:
        """Each reader's place and products in order, between shares of the work that is done."""
        scratch, answered = self._settings.scratch, 0
        if empty := [reader.layer.name for reader in readers if not reader.width]:
            raise InputError(f"no units of {empty[0]} are chosen", "units")

        def attempt(running: Running) -> Generator[Event, None, None]:
            nonlocal answered
            rest = readers[answered:]
            comparison = Comparison(running, rest, images, n_images, zscore)
            if comparison.fits_memory() and not running.was_short:
                self._loaded.make_room(comparison.paused_bytes())
                events = comparison.side_by_side()
            else:
                events = comparison.spilled(passes(rest), scratch)
            with closing(events):
                for event in events:
                    if isinstance(event, float):
                        yield 1 - (1 - event) * len(rest) / len(readers)
                    else:
                        answered += 1
                        yield answered - 1, event[1]

        def passes(chosen: Sequence[Reader]) -> list[range]:
            sizes = [4 * n_images * reader.width for reader in chosen]
            names = [reader.layer.name for reader in chosen]
            return spill.passes(sizes, names, scratch, self._settings.max_response_bytes)

        passes(readers)
        return self._attempts(source, readers, attempt)

    def _attempts(
        self,
        source: Source,
        readers: Sequence[Reader],
        attempt: Callable[[Running], Generator[Result, None, None]],
    ) -> Generator[Result, None, None]:
        """Each time that memory runs out, go on with half the batch and half the workers."""
        usual = runtimes.batch_size(source.outline, source.runtime.device)
        with self._turn(source):
            for halvings in count():
                batch_size, workers = (max(n >> halvings, 1) for n in (usual, self._engine.workers))
                try:
                    yield from attempt(
                        self._running(source, readers, batch_size, workers, halvings > 0)
                    )
                    return
                except Exception as error:
                    if not runtimes.is_out_of_memory(error):
                        raise
                    if halvings and batch_size == workers == 1:
                        raise MemoryError("Even one image at a time does not fit.") from error
                logger.warning("Memory ran out for %s; trying smaller batches", source.choice.name)
                self._loaded.shrink(0)
                torch.cuda.empty_cache()

    @contextmanager
    def _turn(self, source: Source) -> Iterator[None]:
        while not self._turns.acquire(timeout=0.2):
            if not source.is_wanted():
                raise InputError("The request was cancelled.")
        try:
            yield
        finally:
            self._turns.release()
            release_freed_memory()

    def _running(
        self,
        source: Source,
        readers: Sequence[Reader],
        batch_size: int,
        workers: int,
        was_short: bool,
    ) -> Running:
        runtime, preprocessing = source.runtime, source.outline.preprocessing
        asked = {reader.layer for reader in readers}
        layers = tuple(layer for layer in source.outline.layers if layer in asked)
        outputs = layers if runtime.backend == "onnxruntime" else ()
        if outputs:
            # A session hands over a whole batch of all its outputs at once.
            batch_size = max(min(batch_size, TASK_BYTES // (4 * sum(map(n_units, outputs)))), 1)
        key = (source.identity.weights_hash, preprocessing, runtime, batch_size, outputs)
        loaded = self._loaded.get(key, lambda: self._load(source, layers, batch_size))
        if reasons := [loaded.lost[layer.name] for layer in layers if layer.name in loaded.lost]:
            raise half_refused(reasons[0])
        images = task_images(loaded.network, readers)
        images = min(images, batch_size) if was_short else images
        return Running(
            loaded.network, preprocessing, runtime, self._engine.pool, workers, images, was_short
        )

    def _load(self, source: Source, layers: Sequence[Layer], batch_size: int) -> _Loaded:
        stay_on_this_thread()
        load: Callable[[], Any] = partial(self.zoo.load, source.choice, source.uploads)
        outline, runtime = source.outline, source.runtime
        if runtime.backend == "torch":
            return _Loaded(*prepare_module(load, outline, runtime, batch_size, self._engine))
        from invarlab_features.extraction.onnx_networks import prepare_export, prepare_graph

        if source.choice.onnx:
            return _Loaded(prepare_graph(load(), layers, outline, runtime.device, batch_size))
        scratch = self._settings.scratch
        return _Loaded(prepare_export(load(), layers, outline, runtime, batch_size, scratch))
