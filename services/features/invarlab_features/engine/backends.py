"""Which library runs on which device. Libraries are imported on first use: they load slowly."""

import ctypes
import platform
from functools import cache
from importlib import metadata
from typing import cast, get_args

from invarlab_core.errors import InputError
from invarlab_features.engine.architecture import GreyNetwork
from invarlab_features.engine.catalog import require_choice
from invarlab_features.engine.interface import Backend, Device, Network, Runtime
from invarlab_features.engine.patches.probing import PatchNetwork
from invarlab_features.libraries import imported

# Raise this with any change that can alter a bit of a response; it is part of cache keys.
ENGINE_VERSION = 5


def resolve_device(device: str) -> Device:
    require_choice("device", device, ["auto", *get_args(Device)])
    if device != "cpu" and _has_cuda():
        return "cuda"
    if device == "cuda":
        raise InputError("device 'cuda' is not available here; choose from auto, cpu", "device")
    return "cpu"


def resolve_backend(backend: str, device: Device) -> Backend:
    require_choice("backend", backend, ["auto", *get_args(Backend)])
    return "torch" if backend == "auto" else cast(Backend, backend)


@cache
def describe(backend: Backend, device: Device) -> Runtime:
    """Raises if the back end cannot really run on the device."""
    if backend == "torch":
        version = f"torch {imported('torch').__version__}"
        if device == "cpu":
            version += f", numba {metadata.version('numba')}"
    else:
        try:
            from invarlab_features.engine import onnx_network
        except ImportError as error:
            raise InputError(
                f"backend 'onnxruntime' cannot be loaded ({error}); choose from auto, torch",
                "backend",
            ) from error
        version = onnx_network.usable_version(device)
    return Runtime(backend, device, _device_name(device), "float32", version, ENGINE_VERSION)


def prepare(network: GreyNetwork, backend: Backend, device: Device) -> Network:
    if backend == "onnxruntime":
        from invarlab_features.engine.onnx_network import OnnxNetwork

        return OnnxNetwork(network, device)
    if device == "cuda":
        from invarlab_features.engine.cuda_network import CudaNetwork

        return CudaNetwork(network)
    from invarlab_features.engine.cpu_network import CpuNetwork

    return CpuNetwork(network)


def has_patches(backend: Backend) -> bool:
    """Whether probing computes only what a probe changes, and not whole images."""
    return backend == "torch"


def prepare_patches(network: GreyNetwork, device: Device) -> PatchNetwork:
    if device == "cuda":
        from invarlab_features.engine.patches.cuda import CudaPatches

        return CudaPatches(network)
    from invarlab_features.engine.patches.cpu import CpuPatches

    return CpuPatches(network)


def _device_name(device: Device) -> str:
    if device == "cuda":
        return str(imported("torch").cuda.get_device_name())
    from llvmlite import binding

    # The micro-architecture decides which kernels the libraries pick, and so the last bits.
    return f"{platform.machine()} {binding.get_host_cpu_name()}"


def _has_cuda() -> bool:
    # Without a driver the answer is no, and the seconds that PyTorch takes to import are saved.
    try:
        ctypes.CDLL("nvcuda.dll" if platform.system() == "Windows" else "libcuda.so.1")
    except OSError:
        return False
    return bool(imported("torch").cuda.is_available())
