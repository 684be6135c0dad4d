"""The steps that play a tape's operations, and merging those that can share one pass over memory.

A merged step rounds exactly as its parts do, so a layer's bits do not depend on where a run pauses.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any, NamedTuple

import torch
from torch import Tensor

from invarlab_features.extraction.tape import Operation, Value, aten, leaves
from invarlab_features.zoo.interface import Layer

UNBOUNDED = (-inf, inf)
# The arguments that are not weights or masks.
_DATA = ({"input"}, {"self"}, {"query", "key", "value"})


class Finish(NamedTuple):
    """What is done to each unit of some maps, in this order."""

    # Each channel's scale and shift, as two rows.
    affine: Tensor | None = None
    # Whether other maps are added.
    adds: bool | None = None
    bounds: tuple[float, float] | None = None

    def then(self, later: "Finish") -> "Finish | None":
        """Both, unless they are out of order. `later` has one part."""
        place = next(place for place, part in enumerate(later) if part is not None)
        if any(part is not None for part in self[place:]):
            return None
        return self._replace(**{self._fields[place]: later[place]})  # type: ignore[arg-type]


NO_FINISH = Finish()


@dataclass(frozen=True, eq=False)
class Step:
    call: Callable[..., Any]
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    # What `call` keeps alive: the module's tensors, and the size of those made from them.
    weights: tuple[Tensor, ...] = ()
    made_bytes: int = 0
    # Whether `call` takes and gives a list with all the batches, to read its weights only once.
    joint: bool = False
    finish: Finish = NO_FINISH
    # `call` with any finish, from (finish, input, addend=None) to new channels-last maps.
    finishing: Callable[..., Tensor] | None = None
    # Whether `finish` is all that it does.
    only_finishes: bool = False


@dataclass(frozen=True, eq=False)
class Pause:
    layer: Layer
    inputs: tuple[Value]
    outputs: tuple[()] = ()


# By operator, for operations whose weights do not depend on the image.
Rewrites = Mapping[Any, Callable[[Operation], Step | None]]


def step_for(rewrites: Rewrites, operation: Operation) -> Step:
    rewrite, given = rewrites.get(operation.operator), operation.arguments
    varying = {name for name, argument in given.items() if isinstance(argument, Value)}
    step = rewrite(operation) if rewrite and varying in _DATA else None
    return step or _verbatim(operation)


def finishing_step(finishing: Callable[..., Tensor], operation: Operation, made_bytes: int) -> Step:
    call, inputs, outputs = partial(finishing, NO_FINISH), operation.inputs, operation.outputs
    return Step(call, inputs, outputs, made_bytes=made_bytes, finishing=finishing)


def batch_norm(finishing: Callable[..., Tensor], operation: Operation) -> Step | None:
    given = operation.arguments
    if given["training"] or not are_float_maps(operation.inputs[0]):
        return None
    gain, offset = given["weight"], given["bias"]
    scale = (given["running_var"].double() + given["eps"]).rsqrt() * (1 if gain is None else gain)
    shift = (0 if offset is None else offset) - given["running_mean"] * scale
    affine = torch.stack([scale, shift]).float()
    step, finish = finishing_step(finishing, operation, affine.nbytes), Finish(affine)
    return replace(step, call=partial(finishing, finish), finish=finish, only_finishes=True)


def merged(steps: Sequence[Step | Pause]) -> list[Step | Pause]:
    readings = Counter(value for step in steps for value in step.inputs)
    result: list[Step | Pause] = []
    # New maps with a single reader, so that nothing can tell whether they were ever written.
    private: set[Value] = set()
    for step in steps:
        if result and (both := _joined(result[-1], step, private)):
            result[-1] = step = both
        else:
            result.append(step)
        if isinstance(step, Step) and step.finishing and readings[step.outputs[0]] == 1:
            private.add(step.outputs[0])
    return result


def are_float_maps(value: Value) -> bool:
    return len(value.shape) == 4 and value.dtype == torch.float32


def geometry(convolution: Operation) -> tuple[Any, ...]:
    """Padding, stride, dilation and groups."""
    given = convolution.arguments
    return (*(pair(given[name]) for name in ("padding", "stride", "dilation")), given["groups"])


def pair(sizes: int | list[int]) -> list[int]:
    return [sizes, sizes] if isinstance(sizes, int) else [sizes[0], sizes[-1]]


def _joined(head: Step | Pause, tail: Step | Pause, private: set[Value]) -> Step | None:
    if isinstance(head, Pause) or isinstance(tail, Pause):
        return None
    if not (head.finishing and tail.only_finishes and head.outputs[0] in tail.inputs):
        return None
    # Such maps fit either memory format, and a step apart would choose the other.
    _, channels, rows, columns = head.outputs[0].shape
    if 1 in (channels, rows * columns):
        return None
    # The tail may overwrite its first input.
    if not {head.outputs[0], tail.inputs[0]} <= private:
        return None
    if not (finish := head.finish.then(tail.finish)):
        return None
    inputs = (*head.inputs, *(each for each in tail.inputs if each is not head.outputs[0]))
    call = partial(head.finishing, finish)
    return replace(head, call=call, inputs=inputs, outputs=tail.outputs, finish=finish)


def _finish_of(operation: Operation) -> Finish:
    operator, given, inputs = operation.operator, operation.arguments, operation.inputs
    if operator in (aten.relu.default, aten.relu_.default):
        return Finish(bounds=(0.0, inf))
    if operator in (aten.hardtanh.default, aten.hardtanh_.default):
        return Finish(bounds=(float(given["min_val"]), float(given["max_val"])))
    # Not a sum in new memory, whose format, and so later rounding, would change by merging.
    if operator is aten.add_.Tensor and given["alpha"] == 1 and len(inputs) == 2:
        are_alike = inputs[0].shape == inputs[1].shape and all(map(are_float_maps, inputs))
        return Finish(adds=True) if are_alike else NO_FINISH
    return NO_FINISH


def _verbatim(operation: Operation) -> Step:
    # A view fails where a rewritten step has left its output in another memory format.
    operator, arguments = operation.operator, operation.arguments
    if operator is aten.view.default:
        operator, arguments = (
            aten.reshape.default,
            {"self": arguments["self"], "shape": arguments["size"]},
        )
    named = [each.name for each in operator._schema.arguments if each.kwarg_only]
    template, n_positional = list(arguments.values()), len(arguments) - len(named)
    varying = [
        place for place, each in enumerate(template) if Value in map(type, leaves({"": each}))
    ]

    def call(*inputs: Tensor) -> Any:
        given, filled = iter(inputs), template.copy()
        for place in varying:
            if isinstance(template[place], Value):
                filled[place] = next(given)
            else:
                filled[place] = [next(given) if type(e) is Value else e for e in template[place]]
        keywords = dict(zip(named, filled[n_positional:], strict=True))
        return operator(*filled[:n_positional], **keywords)

    weights = tuple(each for each in leaves(arguments) if isinstance(each, Tensor))
    step, finish = Step(call, operation.inputs, operation.outputs, weights), _finish_of(operation)
    return step if finish is NO_FINISH else replace(step, finish=finish, only_finishes=True)
