"""ONNX Runtime, for an uploaded graph or a module's export. A session gives fixed layers."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from invarlab_core.errors import InputError
from invarlab_core.scratch import scratch_folder
from invarlab_features.engine.interface import Device, Runtime
from invarlab_features.engine.onnx_network import open_session
from invarlab_features.extraction import agreement
from invarlab_features.extraction.hooks import copies, tensor_bytes
from invarlab_features.extraction.images import trial_batch
from invarlab_features.extraction.interface import n_units, working_bytes
from invarlab_features.extraction.tape import record
from invarlab_features.zoo.interface import Layer, Outline
from invarlab_features.zoo.onnx_files import brief


class SessionNetwork:
    batches_per_task = 1

    def __init__(
        self,
        graph: bytes | str,
        outputs: dict[Layer, str],
        outline: Outline,
        device: Device,
        batch_size: int,
        n_bytes: int,
        optimised: bool = True,
    ) -> None:
        self.batch_size, self.n_bytes = batch_size, n_bytes
        self._session = open_session(graph, device, optimised)
        self._input = self._session.get_inputs()[0].name
        self._outputs = outputs
        self._working_bytes = working_bytes(outline.layers)

    def held_bytes(self, layers: Sequence[Layer]) -> int:
        return self._working_bytes + 4 * sum(map(n_units, layers))

    def run(
        self, batches: list[Tensor], layers: Sequence[Layer]
    ) -> Iterator[tuple[Layer, list[Tensor]]]:
        names, device = [self._outputs[layer] for layer in layers], batches[0].device
        results = [self._session.run(names, {self._input: each.cpu().numpy()}) for each in batches]
        for layer in layers:
            yield layer, [torch.from_numpy(arrays.pop(0)).to(device) for arrays in results]


def prepare_graph(
    model: onnx.ModelProto,
    layers: Sequence[Layer],
    outline: Outline,
    device: Device,
    batch_size: int,
) -> SessionNetwork:
    """The graph is cut after the deepest layer, and checked against itself as it was written."""
    graph, outputs = model.graph, {layer: layer.module for layer in layers}
    wanted = set(outputs.values())
    last = max(place for place, node in enumerate(graph.node) if wanted.intersection(node.output))
    del graph.node[last + 1 :], graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.values())
    fixed = graph.input[0].type.tensor_type.shape.dim[0].dim_value
    data = model.SerializeToString()

    plain = SessionNetwork(data, outputs, outline, "cpu", fixed or 1, len(data), optimised=False)
    batch = trial_batch([0, 1], outline.preprocessing, plain.batch_size, "cpu")
    expected = agreement.network_samples(plain, batch, layers)
    del plain
    halves = any(each.data_type == onnx.TensorProto.FLOAT16 for each in graph.initializer)
    for optimised in (True, False):
        size = fixed or batch_size
        network = SessionNetwork(data, outputs, outline, device, size, len(data), optimised)
        fault = _fault(network, outline, expected, "float16" if halves else "float32")
        if not fault:
            return network
    raise InputError(f"On {device}, the ONNX file does not repeat its responses: {fault}.", "onnx")


def prepare_export(
    module: nn.Module,
    layers: Sequence[Layer],
    outline: Outline,
    runtime: Runtime,
    batch_size: int,
    scratch: Path | None,
) -> SessionNetwork:
    def refused(reason: str) -> InputError:
        return InputError(
            f"backend 'onnxruntime' cannot run this network: {reason}; choose from auto, torch",
            "backend",
        )

    outputs = {layer: f"layer{number}" for number, layer in enumerate(layers)}
    with torch.no_grad(), scratch_folder(scratch) as folder:
        batch = trial_batch([0], outline.preprocessing, 1, "cpu")
        expected = agreement.module_samples(module, batch, layers)
        path = str(Path(folder, "network.onnx"))
        n_bytes = tensor_bytes(list(module.parameters()))
        try:
            _export(_Tapped(module, layers), outline, batch_size, list(outputs.values()), path)
            network = SessionNetwork(path, outputs, outline, runtime.device, batch_size, n_bytes)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Neither library's errors share a base class.
            raise refused(brief(error)) from error
    if fault := _fault(network, outline, expected, "float32"):
        raise refused(fault)
    return network


class _Tapped(nn.Module):
    def __init__(self, module: nn.Module, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.module, self.layers = module, layers
        self.eval()

    def forward(self, batch: Tensor) -> tuple[Tensor, ...]:
        outputs = copies(self.module, batch, self.layers)
        return tuple(outputs[layer] for layer in self.layers)


def _export(
    tapped: _Tapped, outline: Outline, batch_size: int, names: list[str], path: str
) -> None:
    """By tracing, which takes a second or two where the newer exporter takes ten times that."""
    batch = trial_batch([1], outline.preprocessing, batch_size, "cpu")
    # A trace would silently keep the course that this one image takes, where this refuses.
    record(tapped.module, batch[:1], tapped.layers)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            tapped, (batch,), path, output_names=names, opset_version=18, dynamo=False
        )


def _fault(
    network: SessionNetwork, outline: Outline, expected: agreement.Samples, precision: str
) -> str | None:
    batch = trial_batch([0, 2], outline.preprocessing, network.batch_size, "cpu")
    actual = agreement.network_samples(network, batch, list(expected))
    return agreement.disagreement(actual, expected, precision)
