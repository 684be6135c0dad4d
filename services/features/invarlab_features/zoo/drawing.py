"""Building a network so that its random weights depend on a seed alone, and are drawn once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode, _push_mode
from torch.utils._pytree import tree_leaves

from invarlab_core.hashing import item_seed

_DRAWS = {"normal_", "uniform_"}
_OVERWRITES = {*_DRAWS, "copy_", "fill_", "zero_"}
_ADJUSTMENTS = {"erfinv_", "mul_", "div_", "add_", "clamp_"}
# A generator is serial, so a larger tensor is drawn in pieces of this many values.
_PIECE = 1 << 21


@dataclass
class _Waiting:
    storage: torch.UntypedStorage
    steps: list[Callable[[], object]]


class Draws(TorchDispatchMode):
    """Within it, each draw of this thread has its own generator; PyTorch's global one is unused.

    Constructors fill a parameter two or three times. So a draw into a parameter waits until
    something reads that parameter, or until `finish`, and is dropped if the parameter is
    overwritten first. With no seed, for weights that will be loaded, such draws give zeros.
    """

    def __init__(self, seed: int | None, name: str, threads: int = 1) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._blank, self._threads, self._finishers = seed is None, threads, threads
        self._seeds = (item_seed(seed or 0, name, str(number)) for number in count())
        # Tensors hash by identity.
        self._waiting: dict[Tensor, _Waiting] = {}
        self.never_loaded: set[Tensor] = set()

    # The base class also saves and restores global flags, which two threads would leave set.
    def __enter__(self) -> Self:
        _push_mode(self)
        return self

    def __exit__(self, *error: object) -> None:
        _pop_mode()

    def finish(self) -> None:
        """Make the draws that still wait. Call it after leaving the context."""
        with ThreadPoolExecutor(self._finishers) as pool:
            list(pool.map(self._draw, list(self._waiting)))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operation = func.overloadpacket.__name__
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        if operation in _OVERWRITES | _ADJUSTMENTS and args[0].is_meta:
            return args[0]
        step = partial(func, *args, **kwargs)
        if kwargs.get("generator") is not None:
            self._finishers = 1  # Draws that share the caller's generator must keep their order.
        if torch.Tag.nondeterministic_seeded in func.tags and kwargs.get("generator") is None:
            if operation in _DRAWS and args[0].numel() > _PIECE:
                step = partial(_draw_in_pieces, func, self._threads, next(self._seeds), *args)
            elif _takes_a_generator(func.overloadpacket):
                seeded = {**kwargs, "generator": _generator(next(self._seeds))}
                step = partial(func.overloadpacket, *args, **seeded)
        if tensors and isinstance(target := tensors[0], nn.Parameter):
            if operation in _DRAWS:
                first = target.zero_ if self._blank else step
                self._waiting[target] = _Waiting(target.untyped_storage(), [first])
                self.never_loaded.add(target)
                return target
            if operation in _ADJUSTMENTS and len(tensors) == 1 and self._waits(target):
                self._waiting[target].steps += [] if self._blank else [step]
                return target
            if operation in _OVERWRITES and all(other is not target for other in tensors[1:]):
                self._waiting.pop(target, None)
            if operation == "copy_":
                self.never_loaded.discard(target)
        for tensor in tensors:
            self._draw(tensor)
        return step()

    def _waits(self, tensor: Tensor) -> bool:
        # Assigning to `.data` overwrites a parameter unseen.
        waiting = self._waiting.get(tensor)
        return waiting is not None and waiting.storage is tensor.untyped_storage()

    def _draw(self, tensor: Tensor) -> None:
        if self._waits(tensor):
            with torch.no_grad():
                for step in self._waiting.pop(tensor).steps:
                    step()


def _generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


@cache
def _takes_a_generator(operator: Any) -> bool:
    return any("Generator" in str(getattr(operator, form)._schema) for form in operator.overloads())


def _draw_in_pieces(draw: Any, threads: int, seed: int, tensor: Tensor, *settings: float) -> Tensor:
    rows = max(_PIECE * len(tensor) // tensor.numel(), 1)

    def fill(number: int, piece: Tensor) -> None:
        draw(piece, *settings, generator=_generator(item_seed(seed, str(number))))

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, count(), tensor.data.split(rows)))  # type: ignore[no-untyped-call]
    return tensor
