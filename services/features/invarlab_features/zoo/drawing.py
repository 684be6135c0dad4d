"""Building a network so that its random weights depend on a seed alone, and are drawn once."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from invarlab_core.hashing import item_seed

_DRAWS = {"normal_", "uniform_"}
_OVERWRITES = {*_DRAWS, "copy_", "fill_", "zero_"}
_ADJUSTMENTS = {"erfinv_", "mul_", "div_", "add_", "clamp_"}


class Draws(TorchDispatchMode):
    """Within it, each draw of this thread has its own generator; PyTorch's global one is unused.

    Constructors fill a parameter two or three times, and trained weights then replace it. So a
    draw into a parameter waits until something reads that parameter, or until `finish`, and is
    dropped if the parameter is overwritten first.
    """

    def __init__(self, seed: int, name: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._seeds = (item_seed(seed, name, str(number)) for number in count())
        # Parameters hash by identity.
        self._waiting: dict[Tensor, list[Callable[[], object]]] = {}

    def is_waiting(self, parameter: Tensor) -> bool:
        return parameter in self._waiting

    def finish(self) -> None:
        """Make the draws that still wait. Call it after leaving the context."""
        for parameter in list(self._waiting):
            self._draw(parameter)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operation = func.overloadpacket.__name__
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        if tensors and tensors[0].is_meta and operation in _OVERWRITES | _ADJUSTMENTS:
            return args[0]
        if torch.Tag.nondeterministic_seeded in func.tags and kwargs.get("generator") is None:
            func, kwargs = self._seeded(func, kwargs)
        step = partial(func, *args, **kwargs)
        target = tensors[0] if tensors and isinstance(tensors[0], nn.Parameter) else None
        if target is not None:
            if operation in _DRAWS:
                self._waiting[target] = [step]
                return target
            if operation in _ADJUSTMENTS and len(tensors) == 1 and target in self._waiting:
                self._waiting[target].append(step)
                return target
            if operation in _OVERWRITES and all(other is not target for other in tensors[1:]):
                self._waiting.pop(target, None)
        for tensor in tensors:
            self._draw(tensor)
        return step()

    def _seeded(self, func: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        packet = func.overloadpacket
        schemas = [getattr(packet, overload)._schema for overload in packet.overloads()]
        if not any("Generator" in str(schema) for schema in schemas):
            return func, kwargs
        return packet, {**kwargs, "generator": torch.Generator().manual_seed(next(self._seeds))}

    def _draw(self, parameter: Tensor) -> None:
        for step in self._waiting.pop(parameter, []):
            with torch.no_grad():
                step()
