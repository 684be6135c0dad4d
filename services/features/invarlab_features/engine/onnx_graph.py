"""A network as an ONNX graph: `images` and each layer's `unitsN` in, those units' responses out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from invarlab_features.engine.architecture import (
    MID_GREY,
    POOL_STRIDE,
    POOL_WINDOW,
    GreyNetwork,
    lrn_band,
)


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[ValueInfoProto] = []

    def input(self, name: str, dtype: int, shape: list[int | None]) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def serialise(self, outputs: list[str]) -> bytes:
        described = [helper.make_tensor_value_info(o, TensorProto.FLOAT, None) for o in outputs]
        graph = helper.make_graph(self.nodes, "network", self.inputs, described, self.constants)
        # Old enough for any recent ONNX Runtime, whatever the version of the onnx package.
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())


def network_graph(network: GreyNetwork, depth: int) -> bytes:
    """The first `depth` stages. Read-outs are inputs, so they cannot change what gets fused."""
    node = _Builder()
    size = network.stages[0].in_size
    x = node.input("images", TensorProto.FLOAT, [None, size, size])
    x = node("Sub", x, node.constant(np.array(MID_GREY, np.float32)))
    x = node("Unsqueeze", x, node.constant(np.array([1], np.int64)))
    outputs = []
    for index, stage in enumerate(network.stages[:depth]):
        kernel = node.constant(network.kernels[index])
        bias = [] if index else [node.constant(network.first_bias)]
        geometry = {"strides": [stage.stride] * 2, "pads": [stage.pad] * 4, "group": stage.groups}
        x = node("Relu", node("Conv", x, kernel, *bias, **geometry))
        units = node.input(f"units{index}", TensorProto.INT64, [None])
        outputs.append(node("Gather", node("Flatten", x), units, axis=1))
        if stage.pooled and index + 1 < depth:
            x = _normalise(node, x, stage.channels)
            x = node("MaxPool", x, kernel_shape=[POOL_WINDOW] * 2, strides=[POOL_STRIDE] * 2)
    return node.serialise(outputs)


def trivial_graph() -> bytes:
    node = _Builder()
    return node.serialise([node("Relu", node.input("x", TensorProto.FLOAT, [1]))])


def _normalise(node: _Builder, x: str, n_channels: int) -> str:
    """LRN by two square roots; the built-in operator takes a general power of every element."""
    band = node.constant(lrn_band(n_channels)[:, :, None, None])
    ones = node.constant(np.ones(n_channels, np.float32))
    root = node("Sqrt", node("Conv", node("Mul", x, x), band, ones))
    return node("Div", x, node("Mul", root, node("Sqrt", root)))
