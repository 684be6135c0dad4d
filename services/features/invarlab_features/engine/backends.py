"""Which library runs on which device. Libraries are imported on first use: they load slowly."""

import ctypes
import platform
from functools import cache
from typing import cast, get_args

from invarlab_core.errors import InputError
from invarlab_features.engine.architecture import GreyNetwork
from invarlab_features.engine.catalog import require_choice
from invarlab_features.engine.interface import Backend, Device, Network, Runtime

# Raise this with any change that can alter a bit of a response; it is part of cache keys.
ENGINE_VERSION = 1

FASTER_BACKEND: dict[Device, Backend] = {"cpu": "onnxruntime", "cuda": "torch"}


def resolve_device(device: str) -> Device:
    require_choice("device", device, ["auto", *get_args(Device)])
    if device != "cpu" and _has_cuda():
        return "cuda"
    if device == "cuda":
        raise InputError("device 'cuda' is not available here; choose from auto, cpu", "device")
    return "cpu"


def resolve_backend(backend: str, device: Device) -> Backend:
    require_choice("backend", backend, ["auto", *get_args(Backend)])
    return FASTER_BACKEND[device] if backend == "auto" else cast(Backend, backend)


@cache
def describe(backend: Backend, device: Device) -> Runtime:
    import onnxruntime

    if (backend, device) != ("onnxruntime", "cpu"):
        raise InputError(f"{backend} on {device} is not available; choose onnxruntime", "backend")
    version = onnxruntime.__version__
    return Runtime(backend, device, platform.machine(), "float32", version, ENGINE_VERSION)


def prepare(network: GreyNetwork, backend: Backend, device: Device) -> Network:
    from invarlab_features.engine.onnx_network import OnnxNetwork

    return OnnxNetwork(network, device)


def _has_cuda() -> bool:
    # Without a driver the answer is no, and the seconds that PyTorch takes to import are saved.
    try:
        ctypes.CDLL("nvcuda.dll" if platform.system() == "Windows" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
