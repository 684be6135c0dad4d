"""Faster steps for one image on the CPU, which keep maps in channels-last memory."""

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
from invarlab_features.extraction import cpu_attention, cpu_kernels, cpu_winograd
from invarlab_features.extraction.running import on_worker
from invarlab_features.extraction.steps import (
    NO_FINISH,
    UNBOUNDED,
    Finish,
    Rewrites,
    Step,
    are_float_maps,
    batch_norm,
    finishing_step,
    geometry,
    pair,
    step_for,
)
from invarlab_features.extraction.tape import Operation, Tape, Value, aten

# Past this many weights, reading them for a single vector takes longer than the arithmetic.
SHARED_WEIGHTS = 1 << 22
# Of one network's transformed weights, which are four times the size of its own.
WINOGRAD_BYTES = 256 << 20

mkldnn = torch.ops.mkldnn
_NO_AFFINE, _NO_ADDEND = np.empty((2, 0), np.float32), np.empty(0, np.float32)


def rewritten(pool: Executor, workers: int, tape: Tape) -> list[Step]:
    rewrites: Rewrites = {
        aten.conv2d.default: partial(_convolution, _winograd_values(tape)),
        aten.linear.default: _linear,
        aten.batch_norm.default: partial(batch_norm, _finish),
        aten.max_pool2d.default: _max_pool,
        aten.scaled_dot_product_attention.default: _attention,
    }
    rewrite = partial(on_worker, partial(step_for, rewrites))
    return list(in_order(pool, rewrite, tape.drain(), 8 * workers))


def _winograd_values(tape: Tape) -> set[Value]:
    """The outputs to make that way. The first layers save the most for each byte of weights."""
    chosen, n_bytes = set(), 0
    for operation in tape.operations:
        if operation.operator is aten.conv2d.default and len(operation.inputs) == 1:
            (maps,), weight = operation.inputs, operation.arguments["weight"]
            is_plain = geometry(operation) == ([1, 1], [1, 1], [1, 1], 1) and _is_one_image(maps)
            if is_plain and isinstance(weight, Tensor) and cpu_winograd.suits(weight, maps.shape):
                n_bytes += weight.nbytes * cpu_winograd.SPAN**2 // 9
                if n_bytes <= WINOGRAD_BYTES:
                    chosen.add(operation.outputs[0])
    return chosen


def _convolution(by_winograd: set[Value], operation: Operation) -> Step | None:
    (maps,), given = operation.inputs, operation.arguments
    weight, bias, sizes = given["weight"].contiguous(), given["bias"], geometry(operation)
    convolve: Callable[[Tensor], Tensor]
    if operation.outputs[0] in by_winograd:
        convolve = cpu_winograd.Winograd(weight, bias, maps.shape[2])
        n_bytes = convolve.n_bytes
    elif len(maps.shape) == 4 and _has_onednn(maps.dtype):
        packed = mkldnn._reorder_convolution_weight(weight, *sizes, list(maps.shape))
        convolve, n_bytes = partial(_convolve_packed, packed, bias, sizes), weight.nbytes
    else:
        return None
    if not are_float_maps(maps):
        return Step(convolve, (maps,), operation.outputs, made_bytes=n_bytes)

    # Not by oneDNN's own ReLU, which may turn NaN into 0.
    def finishing(finish: Finish, x: Tensor, addend: Tensor | None = None) -> Tensor:
        sums = convolve(x)
        return sums if finish is NO_FINISH else _finish(finish, sums, addend, in_place=True)

    return finishing_step(finishing, operation, n_bytes)


def _convolve_packed(packed: Tensor, bias: Tensor | None, sizes: tuple[Any, ...], x: Tensor) -> Any:
    x = x.contiguous(memory_format=torch.channels_last)
    return mkldnn._convolution_pointwise.default(x, packed, bias, *sizes, "none", [], "")


def _finish(
    finish: Finish, maps: Tensor, addend: Tensor | None = None, in_place: bool = False
) -> Tensor:
    maps = maps.contiguous(memory_format=torch.channels_last)
    out = maps if in_place else torch.empty_like(maps)
    cpu_kernels.finish_units(
        _by_position(maps),
        _NO_AFFINE if finish.affine is None else finish.affine.numpy(),
        _NO_ADDEND if addend is None else _by_position(addend),
        *(finish.bounds or UNBOUNDED),
        _by_position(out),
    )
    return out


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


def _max_pool(operation: Operation) -> Step | None:
    """PyTorch's also works out where each maximum was."""
    (maps,), given = operation.inputs, operation.arguments
    window, pad = pair(given["kernel_size"]), pair(given["padding"])
    stride = pair(given["stride"] or window)
    is_square = all(rows == columns for rows, columns in (window, stride, pad))
    if not (is_square and pair(given["dilation"]) == [1, 1] and _is_one_image(maps)):
        return None
    _, channels, *size = operation.outputs[0].shape

    def call(x: Tensor) -> Tensor:
        pooled = torch.empty(1, *size, channels)
        inputs = x[0].permute(1, 2, 0).contiguous().numpy()
        cpu_kernels.max_pool(inputs, window[0], stride[0], pad[0], pooled.numpy()[0])
        return pooled.permute(0, 3, 1, 2)

    return Step(call, (maps,), operation.outputs)


def _attention(operation: Operation) -> Step | None:
    given, (queries, keys, values) = operation.arguments, operation.inputs
    is_plain = given["attn_mask"] is None and not (given["is_causal"] or given["dropout_p"])
    if not (is_plain and _is_one_image(queries)):
        return None
    _, heads, n_queries, n_features = queries.shape
    if not keys.shape == values.shape == (1, heads, keys.shape[-2], n_features):
        return None
    scale = n_features**-0.5 if given["scale"] is None else given["scale"]

    def call(*tensors: Tensor) -> Tensor:
        # In the order of memory that joining the heads needs next.
        out = torch.empty(1, n_queries, heads, n_features).transpose(1, 2)
        query, key, value, result = (each.numpy()[0] for each in (*tensors, out))
        cpu_attention.attend(query, key, value, scale, result)
        return out

    return Step(call, operation.inputs, operation.outputs)


def _by_position(maps: Tensor) -> Floats:
    return maps.numpy().transpose(0, 2, 3, 1).ravel()


def _is_one_image(maps: Value) -> bool:
    return are_float_maps(maps) and maps.shape[0] == 1


def _has_onednn(dtype: torch.dtype) -> bool:
    return USE_ONEDNN and (
        dtype == torch.float32 or (dtype == torch.bfloat16 and mkldnn._is_mkldnn_bf16_supported())
    )
