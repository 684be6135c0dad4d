"""Recording the module calls of one forward pass."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_ADDITIONS = {"add", "add_", "addcmul"}
_DROPOUT_AND_RESHAPES = ("Dropout", "DropPath", "DropBlock", "StochasticDepth", "Flatten")


@dataclass(eq=False)
class Call:
    path: str
    module: nn.Module
    parent: "Call | None"
    number: int = 0
    # With the batch axis, by index into a returned tuple or list; None for a plain tensor.
    shapes: dict[int | None, tuple[int, ...]] = field(default_factory=dict)
    changes_nothing: bool = False
    # Whether a call inside it computed something.
    delegates: bool = False
    # Whether its own code summed two branches.
    adds_branches: bool = False


def record_calls(network: nn.Module, images: Tensor) -> list[Call]:
    """The calls in the order in which they finish."""
    recorder = _Recorder(len(images))
    hooks = []
    for path, module in network.named_modules():
        hooks.append(module.register_forward_pre_hook(partial(recorder.begin, path)))
        hooks.append(module.register_forward_hook(recorder.end))
    with torch.no_grad(), recorder:
        network(images)
    for hook in hooks:
        hook.remove()
    return recorder.finished


class _Recorder(TorchFunctionMode):
    def __init__(self, batch: int) -> None:
        self.finished: list[Call] = []
        self._batch = batch
        self._open: list[tuple[Call, int]] = []
        self._counts: Counter[str] = Counter()

    def begin(self, path: str, module: nn.Module, inputs: tuple[Any, ...]) -> None:
        parent = self._open[-1][0] if self._open else None
        version = inputs[0]._version if inputs and isinstance(inputs[0], Tensor) else -1
        self._open.append((Call(path, module, parent), version))

    def end(self, module: nn.Module, inputs: tuple[Any, ...], output: object) -> None:
        call, version = self._open.pop()
        call.number = self._counts[call.path]
        self._counts[call.path] += 1
        parts = enumerate(output) if isinstance(output, tuple | list) else [(None, output)]
        call.shapes = {
            element: tuple(part.shape)
            for element, part in parts
            if isinstance(part, Tensor) and part.is_floating_point()
        }
        if version >= 0 and isinstance(output, Tensor):
            call.changes_nothing = _changes_nothing(module, inputs[0], version, output)
        if call.parent and (call.delegates or not call.changes_nothing):
            call.parent.delegates = True
        self.finished.append(call)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is nn.functional.batch_norm and args[0].is_meta:
            # PyTorch works out this shape in Python, which takes most of a pass's time.
            return args[0].new_empty(args[0].shape)
        if getattr(func, "__name__", "") in _ADDITIONS and self._open:
            shapes = [term.shape for term in args if isinstance(term, Tensor)]
            if len(shapes) > 1 and shapes[0] in shapes[1:] and shapes[0][:1] == (self._batch,):
                self._open[-1][0].adds_branches = True
        return func(*args, **(kwargs or {}))


def _changes_nothing(module: nn.Module, given: Tensor, version: int, output: Tensor) -> bool:
    kind = type(module).__name__
    if any(part in kind for part in _DROPOUT_AND_RESHAPES):
        return True
    if kind.startswith("Adaptive") and "Pool" in kind:
        return output.shape == given.shape
    # The input itself or a view of all of it, and not written to.
    return (
        output.untyped_storage() is given.untyped_storage()
        and output.numel() == given.numel()
        and output._version == version
    )
