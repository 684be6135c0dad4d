"""ONNX Runtime, on the CPU or on CUDA."""

from collections.abc import Sequence

import numpy as np
import onnxruntime
from onnxruntime import InferenceSession

from invarlab_core.errors import InputError
from invarlab_features.engine.architecture import GreyNetwork
from invarlab_features.engine.interface import BatchReader, Device, Floats, Images, Selection
from invarlab_features.engine.onnx_graph import network_graph, trivial_graph

PROVIDERS: dict[Device, tuple[str, dict[str, str]]] = {
    "cpu": ("CPUExecutionProvider", {}),
    # The default search times the algorithms, so it could choose differently on each run.
    "cuda": ("CUDAExecutionProvider", {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}),
}


class OnnxNetwork:
    def __init__(self, network: GreyNetwork, device: Device) -> None:
        self.batch_size = 64 if device == "cuda" else 2
        self._network = network
        self._device = device
        self._sessions: dict[int, InferenceSession] = {}

    def reader(self, selections: Sequence[Selection]) -> BatchReader:
        depth = 1 + max(selection.stage for selection in selections)
        session = self._session(depth)
        # The graph has one output a layer, so the selections of a layer lie end to end in it.
        units = [np.empty(0, np.int64) for _ in range(depth)]
        places = []
        for selection in selections:
            start = len(units[selection.stage])
            units[selection.stage] = np.append(units[selection.stage], selection.units)
            places.append((selection.stage, slice(start, start + len(selection.units))))
        unit_inputs = {f"units{index}": chosen for index, chosen in enumerate(units)}

        def read(images: Images | Floats) -> list[Floats]:
            layers = session.run(None, {"images": np.asarray(images, np.float32), **unit_inputs})
            return [np.ascontiguousarray(layers[stage][:, columns]) for stage, columns in places]

        return read

    def _session(self, depth: int) -> InferenceSession:
        if depth not in self._sessions:
            self._sessions[depth] = open_session(network_graph(self._network, depth), self._device)
        return self._sessions[depth]


def usable_version(device: Device) -> str:
    """The library's version, once a session has shown that it really gets the device."""
    open_session(trivial_graph(), device)
    return f"onnxruntime {onnxruntime.__version__}"


def open_session(graph: bytes | str, device: Device, optimised: bool = True) -> InferenceSession:
    """`graph` is a serialised model or a file's path."""
    provider, settings = PROVIDERS[device]
    if provider not in onnxruntime.get_available_providers():
        raise _unusable(device, f"this build has no {provider}")
    session = InferenceSession(graph, session_options(optimised), [(provider, settings)])
    # A provider can be listed and still fail, now or in a run; the library then takes the CPU.
    session.disable_fallback()
    if session.get_providers()[0] != provider:
        raise _unusable(device, f"{provider} did not start")
    return session


def session_options(optimised: bool) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the engine's pool is the parallelism
    options.use_deterministic_compute = True
    options.log_severity_level = 4  # errors are raised, and would break the log's format
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def _unusable(device: Device, reason: str) -> InputError:
    return InputError(
        f"backend 'onnxruntime' is not usable on {device}: {reason}; choose from auto, torch",
        "backend",
    )
