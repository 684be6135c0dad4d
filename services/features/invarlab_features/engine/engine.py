"""The engine's front: checks a request, keeps prepared networks, and streams responses."""

import hashlib
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from invarlab_core.errors import InputError
from invarlab_features.engine import backends
from invarlab_features.engine.agreement import check_agreement, check_patch_agreement
from invarlab_features.engine.batching import full_batches, in_order, tasks_ahead
from invarlab_features.engine.catalog import find_architecture, load_weights, select
from invarlab_features.engine.interface import (
    Convolution,
    Doubles,
    Floats,
    Images,
    Layer,
    Member,
    Model,
    Network,
    Readout,
    Refined,
    Runtime,
)
from invarlab_features.engine.patches.probing import PatchNetwork, probe_patches
from invarlab_features.engine.probes import Probes, checked_image, lay_out, require_positive
from invarlab_features.engine.whole_probing import probe_whole_images

CACHED_NETWORKS = 4
# For probing, a network keeps only its own weights: 9 MB for AlexNet.
CACHED_PATCH_NETWORKS = 48
# Enough to overlap upload, arithmetic and download; each holds most of a gigabyte on the device.
CUDA_WORKERS = 3


class Engine:
    """Runs models on one device. All callers share its `threads` workers."""

    def __init__(self, device: str, threads: int) -> None:
        """`device` is "cpu", "cuda", or "auto" for CUDA where there is one."""
        if threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}", "threads")
        self.device = backends.resolve_device(device)
        self.workers = min(threads, CUDA_WORKERS) if self.device == "cuda" else threads
        self.pool = ThreadPoolExecutor(self.workers, thread_name_prefix="engine")
        self._network = lru_cache(CACHED_NETWORKS)(self._prepare)
        self._checked: set[tuple[str, Runtime]] = set()
        self._patch_network = lru_cache(CACHED_PATCH_NETWORKS)(self._prepare_patches)
        self._checked_patches: set[str] = set()

    def layers(self, name: str) -> list[Layer]:
        return [stage.layer for stage in find_architecture(name).stages]

    def input_size(self, name: str) -> int:
        return find_architecture(name).input_size

    def weights_hash(self, model: Model) -> str:
        """The SHA-256 of the weights themselves, so a change in NumPy's generator would show."""
        digest = hashlib.sha256()
        for name, kernel in load_weights(model).items():
            digest.update(f"{name}{kernel.shape}".encode())
            digest.update(kernel.astype("<f4").tobytes())
        return digest.hexdigest()

    def convolution(self, model: Model, layer: str) -> Convolution | None:
        """The weights from the layer's source, if it has one."""
        architecture = find_architecture(model.name)
        stage = architecture.stages[select(architecture, Readout(layer)).stage]
        if not (source := architecture.source(layer)):
            return None
        kernel = load_weights(model)[layer]
        return Convolution(source, kernel, stage.stride, stage.pad, stage.groups)

    def runtime(self, backend: str) -> Runtime:
        """What `responses` runs on, given "torch", "onnxruntime", or "auto" for the faster."""
        return backends.describe(backends.resolve_backend(backend, self.device), self.device)

    def responses(
        self, model: Model, backend: str, images: Iterable[Images], readouts: Sequence[Readout]
    ) -> Generator[list[Floats], None, None]:
        """For each batch, in image order, one (batch, n_units) array per read-out.

        `images` yields grey (n, size, size) arrays, and is read only a few batches ahead. All
        else is checked before this returns. Closing the generator drops the queued batches.
        """
        architecture = find_architecture(model.name)
        if not readouts:
            raise InputError("ask for at least one read-out", "readouts")
        selections = [select(architecture, readout) for readout in readouts]
        network = self._network(model, self.runtime(backend))
        batches = full_batches(images, network.batch_size, architecture.input_size)
        batch_bytes = 4 * network.batch_size * sum(len(each.units) for each in selections)
        read = network.reader(selections)

        def read_without_padding(padded: tuple[Images, int]) -> list[Floats]:
            batch, n_images = padded
            return [responses[:n_images] for responses in read(batch)]

        ahead = tasks_ahead(self.workers, batch_bytes)
        return in_order(self.pool, read_without_padding, batches, ahead)

    def probe(
        self, members: Sequence[Member], backend: str, layer: str, image: Doubles, probes: Probes
    ) -> Doubles:
        """The mean response of all the members' units to clip(image + probe, 0, 255).

        The result is (sign, row, column), with the positive probes first.
        """
        selections = [
            (model, select(find_architecture(model.name), Readout(layer, units)))
            for model, units in members
        ]
        n_units = sum(len(selection.units) for _, selection in selections)
        if not n_units:
            raise InputError("there are no units to probe", "units")
        for model, _ in members:
            image = checked_image(image, self.input_size(model.name))
        spots = lay_out(probes, len(image))
        runtime = self.runtime(backend)
        chosen = [(model, selection) for model, selection in selections if len(selection.units)]
        if backends.has_patches(runtime.backend):
            sums = probe_patches(self.pool, self._patch_network, chosen, image, probes)
        else:
            sums = (
                probe_whole_images(self.pool, self._network(model, runtime), units, image, spots)
                for model, units in chosen
            )
        return np.asarray(sum(sums) / n_units)

    def refine(
        self,
        members: Sequence[Member],
        backend: str,
        layer: str,
        image: Doubles,
        probes: Probes,
        gain: float,
    ) -> Refined:
        """One iteration of reverse correlation. Nothing is carried over to the next."""
        from invarlab_features.engine.reverse_correlation import update  # Numba loads slowly

        require_positive("gain", gain)
        responses = self.probe(members, backend, layer, image, probes)
        refined = update(checked_image(image, len(image)), responses, probes, gain)
        return Refined(refined, float(responses.mean()))

    def _prepare(self, model: Model, runtime: Runtime) -> Network:
        network = find_architecture(model.name).fold_grey(load_weights(model))

        def prepare_and_check() -> Network:
            prepared = backends.prepare(network, runtime.backend, runtime.device)
            if (model.name, runtime) not in self._checked:
                check_agreement(prepared, network, runtime)
                self._checked.add((model.name, runtime))
            return prepared

        # On a worker, so that it counts against `threads` and uses a worker's buffers and settings.
        return self.pool.submit(prepare_and_check).result()

    def _prepare_patches(self, model: Model) -> PatchNetwork:
        """Called on a worker."""
        network = find_architecture(model.name).fold_grey(load_weights(model))
        prepared = backends.prepare_patches(network, self.device)
        if model.name not in self._checked_patches:
            check_patch_agreement(prepared, network, self.runtime("torch"))
            self._checked_patches.add(model.name)
        return prepared
