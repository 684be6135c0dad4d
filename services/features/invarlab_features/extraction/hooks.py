"""Watching a module's own forward pass. This defines a layer's value; other ways must match it."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from invarlab_core.errors import InputError
from invarlab_features.extraction.interface import n_units, working_bytes
from invarlab_features.zoo.interface import Layer


class _AllSeenError(Exception):
    """Ends a forward pass at the deepest layer."""


def watch(
    module: nn.Module, batch: Tensor, layers: Sequence[Layer], see: Callable[[Layer, Tensor], None]
) -> None:
    """Show each layer to `see` as it is made. No other thread may use the module meanwhile."""
    by_module = defaultdict[nn.Module, list[Layer]](list)
    for layer in layers:
        by_module[module.get_submodule(layer.module)].append(layer)
    calls = Counter[nn.Module]()
    unseen = {layer.name for layer in layers}

    def hook(called: nn.Module, _: Any, output: Any) -> None:
        for layer in by_module[called]:
            if layer.call == calls[called]:
                see(layer, output if layer.element is None else output[layer.element])
                unseen.discard(layer.name)
        calls[called] += 1
        if not unseen:
            raise _AllSeenError

    with ExitStack() as hooks, suppress(_AllSeenError):
        for watched in by_module:
            hooks.enter_context(watched.register_forward_hook(hook))
        module(batch)
    if unseen:
        raise InputError(f"The network did not compute {min(unseen)} for an image.", "layers")


def copies(module: nn.Module, batch: Tensor, layers: Sequence[Layer]) -> dict[Layer, Tensor]:
    """The layers' outputs, safe from whatever follows them."""
    outputs: dict[Layer, Tensor] = {}
    watch(module, batch, layers, lambda layer, output: outputs.update({layer: output.clone()}))
    return outputs


def tensor_bytes(tensors: Sequence[Tensor]) -> int:
    storages = (tensor.untyped_storage() for tensor in tensors)
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


class HookedNetwork:
    """For a module whose operations depend on the image, and so cannot be recorded."""

    # One image at a time, since a decision taken for a batch would depend on all of it.
    batch_size = 1
    batches_per_task = 1

    def __init__(self, module: nn.Module, layers: Sequence[Layer], dtype: torch.dtype) -> None:
        self._copies = partial(copies, module)
        self._dtype = dtype
        self._turn = threading.Lock()
        self._working_bytes = working_bytes(layers)
        self.n_bytes = tensor_bytes([*module.parameters(), *module.buffers()])

    def held_bytes(self, layers: Sequence[Layer]) -> int:
        return self._working_bytes + 4 * sum(map(n_units, layers))

    def run(
        self, batches: list[Tensor], layers: Sequence[Layer]
    ) -> Iterator[tuple[Layer, list[Tensor]]]:
        with self._turn:
            outputs = [self._copies(batch.to(self._dtype), layers) for batch in batches]
        for layer in layers:
            yield layer, [each.pop(layer) for each in outputs]
