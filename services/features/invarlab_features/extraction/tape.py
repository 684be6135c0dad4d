"""A forward pass, recorded as a straight list of PyTorch's operators.

A tape has no state, so threads can share it. It can pause at a layer, and it can be rewritten.
Whatever does not depend on the image is computed once, while recording.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakTensorKeyDictionary

from invarlab_features.extraction.hooks import watch
from invarlab_features.zoo.interface import Layer

aten = torch.ops.aten
_ESCAPES = (Tensor.numpy, Tensor.tolist, Tensor.__array__, Tensor.__dlpack__, Tensor.data_ptr)


class UnrecordableError(Exception):
    """The module could take another course for another image."""


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor that depends on the image."""

    shape: tuple[int, ...]
    dtype: torch.dtype

    @property
    def n_bytes(self) -> int:
        return torch.Size(self.shape).numel() * self.dtype.itemsize


@dataclass(frozen=True, eq=False)
class Operation:
    operator: Any
    # By name, defaults included. A Value, or a list that holds some, stands for what varies.
    arguments: dict[str, Any]
    outputs: tuple[Value, ...]

    @property
    def inputs(self) -> tuple[Value, ...]:
        return tuple(each for each in leaves(self.arguments) if isinstance(each, Value))


@dataclass(frozen=True, eq=False)
class Tape:
    image: Value
    operations: list[Operation] = field(default_factory=list)
    # A layer is this value after this many operations: later ones may overwrite it.
    layers: dict[Layer, tuple[int, Value]] = field(default_factory=dict)

    def drain(self) -> Iterator[Operation]:
        """Gives up each operation, so that its weights are freed once they have been rearranged."""
        while self.operations:
            yield self.operations.pop(0)


def leaves(arguments: dict[str, Any]) -> list[Any]:
    return [leaf for each in arguments.values() for leaf in _listed(each)]


@torch.inference_mode()
def record(module: nn.Module, batch: Tensor, layers: Sequence[Layer]) -> Tape:
    """In inference mode, where operators such as conv2d and linear arrive whole."""
    recorder = _Recorder(batch)

    def mark(layer: Layer, output: Tensor) -> None:
        if output not in recorder.values:
            raise UnrecordableError(f"{layer.name} does not depend on the image")
        recorder.tape.layers[layer] = (len(recorder.tape.operations), recorder.values[output])

    with _NoEscape(recorder.values), recorder:
        watch(module, batch, layers, mark)
    return recorder.tape


class _Recorder(TorchDispatchMode):
    def __init__(self, batch: Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.values: Any = WeakTensorKeyDictionary()
        self.tape = Tape(self._new_value(batch))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        schema = func._schema.arguments
        given = dict(zip((each.name for each in schema), args, strict=False)) | (kwargs or {})
        arguments = {
            each.name: self._named(given.get(each.name, each.default_value)) for each in schema
        }
        if not any(isinstance(each, Value) for each in leaves(arguments)):
            return func(*args, **(kwargs or {}))
        if func is aten.conv2d.default and args[0].ndim == 4:
            # No value can matter to a tape, and an empty batch gives the shape for nothing.
            empty = func(args[0][:0], *args[1:], **(kwargs or {}))
            result = empty.new_zeros(len(args[0]), *empty.shape[1:])
        else:
            result = func(*args, **(kwargs or {}))
        written = {
            e.name: arguments[e.name] for e in schema if e.alias_info and e.alias_info.is_write
        }
        if not all(isinstance(each, Value) for each in leaves(written)):
            raise UnrecordableError(f"{func} writes to a tensor that outlives the pass")
        if not all(isinstance(each, Tensor) for each in _listed(result)) or _size_varies(
            func, given
        ):
            raise UnrecordableError(f"{func} lets the image decide what follows")
        outputs = tuple(map(self._new_value, _listed(result)))
        self.tape.operations.append(Operation(func, arguments, outputs))
        return result

    def _named(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [self._named(each) for each in argument]
        return self.values.get(argument, argument) if isinstance(argument, Tensor) else argument

    def _new_value(self, tensor: Tensor) -> Value:
        value = self.values[tensor] = Value(tuple(tensor.shape), tensor.dtype)
        return value


class _NoEscape(TorchFunctionMode):
    """These calls read a tensor without any operator."""

    def __init__(self, values: Any) -> None:
        self._values = values

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _ESCAPES and args[0] in self._values:
            raise UnrecordableError(f"a tensor leaves PyTorch through {func.__name__}")
        return func(*args, **(kwargs or {}))


def _size_varies(operator: Any, given: dict[str, Any]) -> bool:
    if operator is aten.index.Tensor:
        return any(each is not None and each.dtype == torch.bool for each in given["indices"])
    by_values = (aten.where.default, aten.nonzero_numpy.default, aten.argwhere.default)
    return operator in by_values or torch.Tag.dynamic_output_shape in operator.tags


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]
