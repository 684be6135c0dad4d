"""Faster steps for one image on the CPU, which keep maps in channels-last memory.

No two operations are merged: a layer's bits must not depend on which others are asked for.
"""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from invarlab_features.engine.batching import in_order
from invarlab_features.engine.cpu_convolution import USE_ONEDNN
from invarlab_features.engine.interface import Floats
from invarlab_features.extraction import cpu_kernels, cpu_winograd
from invarlab_features.extraction.replay import Step, verbatim
from invarlab_features.extraction.running import on_worker
from invarlab_features.extraction.tape import Operation, Tape, Value, aten

# Past this many weights, reading them for a single vector takes longer than the arithmetic.
SHARED_WEIGHTS = 1 << 22
# Units that batch normalisation handles in one loop.
RUN = 1024
# Of one network's transformed weights, which are four times the size of its own.
WINOGRAD_BYTES = 256 << 20

mkldnn = torch.ops.mkldnn


def rewritten(pool: Executor, workers: int, tape: Tape) -> list[Step]:
    """This empties the tape, so that each weight is freed once it has been rearranged."""
    rewrites: dict[Any, Callable[[Operation], Step | None]] = {
        aten.conv2d.default: partial(_convolution, _winograd_values(tape)),
        aten.linear.default: _linear,
        aten.batch_norm.default: partial(_batch_norm, _spare_values(tape)),
        aten.max_pool2d.default: _max_pool,
    }

    def step_for(operation: Operation) -> Step:
        rewrite, first = rewrites.get(operation.operator), next(iter(operation.arguments.values()))
        step = rewrite(operation) if rewrite and operation.inputs == (first,) else None
        return step or verbatim(operation)

    operations = (tape.operations.pop(0) for _ in range(len(tape.operations)))
    return list(in_order(pool, partial(on_worker, step_for), operations, 8 * workers))


def _winograd_values(tape: Tape) -> set[Value]:
    """The outputs to make that way. The first layers save the most for each byte of weights."""
    chosen, n_bytes = set(), 0
    for operation in tape.operations:
        if operation.operator is aten.conv2d.default and len(operation.inputs) == 1:
            (maps,), weight = operation.inputs, operation.arguments["weight"]
            is_plain = _geometry(operation) == ([1, 1], [1, 1], [1, 1], 1) and _is_one_image(maps)
            if is_plain and isinstance(weight, Tensor) and cpu_winograd.suits(weight, maps.shape):
                n_bytes += weight.nbytes * cpu_winograd.SPAN**2 // 9
                if n_bytes <= WINOGRAD_BYTES:
                    chosen.add(operation.outputs[0])
    return chosen


def _spare_values(tape: Tape) -> set[Value]:
    """New tensors that only one operation reads, which may therefore overwrite them."""
    readings = Counter(value for operation in tape.operations for value in operation.inputs)
    last_seen = {value: at for at, value in sorted(tape.layers.values(), key=lambda mark: mark[0])}
    new = {
        operation.outputs[0]
        for operation in tape.operations
        if operation.operator is aten.conv2d.default
    }
    return {
        value
        for position, operation in enumerate(tape.operations)
        for value in operation.inputs
        if value in new and readings[value] == 1 and last_seen.get(value, 0) <= position
    }


def _convolution(by_winograd: set[Value], operation: Operation) -> Step | None:
    (maps,), given = operation.inputs, operation.arguments
    if len(maps.shape) != 4:
        return None
    weight, bias = given["weight"].contiguous(), given["bias"]
    geometry = _geometry(operation)
    if operation.outputs[0] in by_winograd:
        winograd = cpu_winograd.Winograd(weight, bias, maps.shape[2])
        return Step(winograd, (maps,), operation.outputs, made_bytes=winograd.n_bytes)
    if not _has_onednn(maps.dtype):
        return None
    packed = mkldnn._reorder_convolution_weight(weight, *geometry, list(maps.shape))
    convolve = mkldnn._convolution_pointwise.default

    def call(x: Tensor) -> Any:
        channels_last = x.contiguous(memory_format=torch.channels_last)
        return convolve(channels_last, packed, bias, *geometry, "none", [], "")

    return Step(call, (maps,), operation.outputs, made_bytes=weight.nbytes)


def _linear(operation: Operation) -> Step | None:
    (vectors,), given = operation.inputs, operation.arguments
    weight, bias, n_rows = given["weight"].contiguous(), given["bias"], prod(vectors.shape[:-1])
    if weight.ndim != 2:
        return None
    if n_rows == 1 and vectors.dtype == torch.float32:
        shape = operation.outputs[0].shape

        def multiply(batches: list[Tensor]) -> list[Tensor]:
            sums = torch.zeros(len(batches), len(weight))
            stacked = torch.stack(batches).reshape(len(batches), -1)
            cpu_kernels.multiply_rows(weight.numpy(), stacked.numpy(), sums.numpy())
            return [(row.clone() if bias is None else row + bias).view(shape) for row in sums]

        if weight.numel() >= SHARED_WEIGHTS:
            return Step(multiply, (vectors,), operation.outputs, (weight,), joint=True)
        return Step(lambda x: multiply([x])[0], (vectors,), operation.outputs, (weight,))
    if not _has_onednn(vectors.dtype):
        return None
    # oneDNN, unlike MKL, is at full speed on AMD too.
    packed = mkldnn._reorder_linear_weight(weight, n_rows)

    def call(x: Tensor) -> Any:
        return mkldnn._linear_pointwise.default(x, packed, bias, "none", [], "")

    return Step(call, (vectors,), operation.outputs, made_bytes=weight.nbytes)


def _batch_norm(spare: set[Value], operation: Operation) -> Step | None:
    (maps,), given = operation.inputs, operation.arguments
    if given["training"] or not _is_one_image(maps):
        return None
    gain, offset = (given[name] for name in ("weight", "bias"))
    exact = (given["running_var"].double() + given["eps"]).rsqrt() * (1 if gain is None else gain)
    shift = (0 if offset is None else offset) - given["running_mean"] * exact
    scales, shifts = (each.float().repeat(-(-RUN // len(each))).numpy() for each in (exact, shift))

    is_spare = maps in spare

    def call(x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        out = x if is_spare else torch.empty_like(x)
        cpu_kernels.scale_and_shift(_by_position(x), scales, shifts, _by_position(out))
        return out

    return Step(call, (maps,), operation.outputs)


def _max_pool(operation: Operation) -> Step | None:
    """PyTorch's also works out where each maximum was."""
    (maps,), given = operation.inputs, operation.arguments
    window, pad = _pair(given["kernel_size"]), _pair(given["padding"])
    stride = _pair(given["stride"] or window)
    is_square = all(rows == columns for rows, columns in (window, stride, pad))
    if not (is_square and _pair(given["dilation"]) == [1, 1] and _is_one_image(maps)):
        return None
    _, channels, *size = operation.outputs[0].shape

    def call(x: Tensor) -> Tensor:
        pooled = torch.empty(1, *size, channels)
        inputs = x[0].permute(1, 2, 0).contiguous().numpy()
        cpu_kernels.max_pool(inputs, window[0], stride[0], pad[0], pooled.numpy()[0])
        return pooled.permute(0, 3, 1, 2)

    return Step(call, (maps,), operation.outputs)


def _by_position(maps: Tensor) -> Floats:
    return np.transpose(maps.numpy()[0], (1, 2, 0))


def _geometry(convolution: Operation) -> tuple[Any, ...]:
    given = convolution.arguments
    return (*(_pair(given[name]) for name in ("padding", "stride", "dilation")), given["groups"])


def _is_one_image(maps: Value) -> bool:
    return len(maps.shape) == 4 and maps.shape[0] == 1 and maps.dtype == torch.float32


def _has_onednn(dtype: torch.dtype) -> bool:
    return USE_ONEDNN and (
        dtype == torch.float32 or (dtype == torch.bfloat16 and mkldnn._is_mkldnn_bf16_supported())
    )


def _pair(sizes: int | list[int]) -> list[int]:
    return [sizes, sizes] if isinstance(sizes, int) else [sizes[0], sizes[-1]]
