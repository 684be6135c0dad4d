"""What runs a model, and with how many images at a time."""

from dataclasses import replace
from functools import cache
from importlib import metadata
from typing import cast, get_args

import torch
from threadpoolctl import threadpool_limits

from invarlab_core.errors import InputError
from invarlab_features.engine import backends
from invarlab_features.engine.catalog import require_choice
from invarlab_features.engine.interface import Device, Precision, Runtime
from invarlab_features.extraction.interface import working_bytes
from invarlab_features.zoo.interface import ModelChoice, Outline

CUDA_BATCH = 64


def choose_runtime(choice: ModelChoice, backend: str, precision: str, device: Device) -> Runtime:
    require_choice("precision", precision, get_args(Precision))
    chosen = backends.resolve_backend(backend, device)
    if choice.onnx:
        if backend == "torch":
            raise InputError("an ONNX file needs backend auto or onnxruntime", "backend")
        chosen = "onnxruntime"
    if chosen == "onnxruntime" and precision != "float32":
        raise InputError(f"{precision} needs a PyTorch model and backend 'torch'", "precision")
    runtime = backends.describe(chosen, _onnx_device(device) if choice.onnx else device)
    # Read-outs use all of these, whichever of them runs the network.
    others = [
        name
        for name in ("torch", "numba", "numpy", "pillow")
        if name not in runtime.library_version
    ]
    versions = [runtime.library_version, *(f"{name} {_version(name)}" for name in others)]
    return replace(
        runtime, precision=cast(Precision, precision), library_version=", ".join(versions)
    )


def batch_size(outline: Outline, device: Device) -> int:
    """It depends on nothing in a request, since it can change the last bits.

    On the CPU one image is as fast as many, and cannot be affected by any other.
    """
    if device == "cpu":
        return 1
    fitting = torch.cuda.get_device_properties().total_memory // 16 // working_bytes(outline.layers)
    return min(CUDA_BATCH, 1 << max(int(fitting).bit_length() - 1, 0))


def is_out_of_memory(error: Exception) -> bool:
    # Only CUDA's allocator in PyTorch has a class of its own for this.
    phrases = ("can't allocate memory", "Failed to allocate memory", "out of memory", "bad_alloc")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        not isinstance(error, InputError) and any(phrase in str(error) for phrase in phrases)
    )


def configure_libraries() -> None:
    """For the whole process: no TF32, no timing of algorithms, and no threads but the workers."""
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True
    # Its fused kernel skips the modules inside a block.
    torch.backends.mha.set_fastpath_enabled(False)
    threadpool_limits(1, "blas")


@cache
def _onnx_device(device: Device) -> Device:
    """An uploaded graph has no other back end, so it takes the CPU if need be, and says so."""
    try:
        return backends.describe("onnxruntime", device).device
    except InputError:
        return "cpu"


_version = cache(metadata.version)
