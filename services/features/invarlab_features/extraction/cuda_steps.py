"""Faster steps for a GPU whose tensor cores repay three products for one."""

import torch
import torch.nn.functional as F
from torch import Tensor

from invarlab_features.extraction.cuda_kernels import NARROW, QUAD, WIDE, Convolution, finished
from invarlab_features.extraction.steps import (
    NO_FINISH,
    Finish,
    Rewrites,
    Step,
    are_float_maps,
    batch_norm,
    finishing_step,
    geometry,
    step_for,
)
from invarlab_features.extraction.tape import Operation, Tape, aten

# For the convolutions that are left to cuDNN: grouped, dilated, or of odd widths.
CUDNN_FORMAT = torch.channels_last


@torch.inference_mode()
def trial_error(device: str) -> float:
    """The worst error from float64. This runs, and so compiles, every kernel."""
    generator, errors = torch.Generator().manual_seed(0), []
    for channels in (NARROW.channels - QUAD, WIDE.channels):
        shapes = ((2, 40, 9, 9), (channels, 40, 3, 3), (2, channels))
        maps, weight, affine = (torch.randn(shape, generator=generator) for shape in shapes)
        scale, shift = affine.double()[..., None, None]
        expected = F.conv2d(maps.double(), weight.double(), padding=1) * scale + shift
        sums = Convolution(weight.to(device), None, [1, 1], [1, 1])(NO_FINISH, maps.to(device))
        actual = finished(Finish(affine.to(device)), sums).cpu()
        errors.append((actual - expected).norm() / expected.norm())
    return float(torch.stack(errors).max())


def rewritten(tape: Tape) -> list[Step]:
    rewrites: Rewrites = {
        aten.conv2d.default: _convolution,
        aten.linear.default: _linear,
        aten.batch_norm.default: _batch_norm,
    }
    return [step_for(rewrites, operation) for operation in tape.drain()]


def _convolution(operation: Operation) -> Step | None:
    (maps,), given = operation.inputs, operation.arguments
    weight, bias = given["weight"], given["bias"]
    padding, stride, dilation, groups = geometry(operation)
    if not are_float_maps(maps):
        return None
    if groups == 1 and dilation == [1, 1] and len(weight) % QUAD == 0:
        convolve = Convolution(weight, bias, padding, stride)
        return finishing_step(convolve, operation, convolve.n_bytes)
    arranged = weight.contiguous(memory_format=CUDNN_FORMAT)

    def call(x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=CUDNN_FORMAT)
        return F.conv2d(x, arranged, bias, stride, padding, dilation, groups)

    return Step(call, (maps,), operation.outputs, (arranged,))


def _linear(operation: Operation) -> Step | None:
    """Over tokens or positions. With one vector for each image, reading weights takes the time."""
    (tokens,), weight = operation.inputs, operation.arguments["weight"]
    if (
        len(tokens.shape) < 3
        or tokens.dtype != torch.float32
        or weight.ndim != 2
        or len(weight) % QUAD
    ):
        return None
    convolve = Convolution(weight[..., None, None], operation.arguments["bias"], [0, 0], [1, 1])
    shape = operation.outputs[0].shape

    def call(x: Tensor) -> Tensor:
        return convolve(NO_FINISH, x.reshape(-1, x.shape[-1], 1, 1)).view(shape)

    return Step(call, (tokens,), operation.outputs, made_bytes=convolve.n_bytes)


def _batch_norm(operation: Operation) -> Step | None:
    return None if operation.inputs[0].shape[1] % QUAD else batch_norm(finished, operation)
