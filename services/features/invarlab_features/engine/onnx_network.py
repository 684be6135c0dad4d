"""The whole network as an ONNX graph, run by ONNX Runtime."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from invarlab_features.engine.architecture import (
    LRN_SCALE,
    LRN_WINDOW,
    MID_GREY,
    POOL_STRIDE,
    POOL_WINDOW,
    GreyNetwork,
)
from invarlab_features.engine.interface import BatchReader, Device, Floats, Images, Selection


class OnnxNetwork:
    def __init__(self, network: GreyNetwork, device: Device) -> None:
        self.batch_size = 64 if device == "cuda" else 4
        self._network = network
        self._device = device

    def reader(self, selections: Sequence[Selection]) -> BatchReader:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(
            _graph(self._network, selections), options, ["CPUExecutionProvider"]
        )

        def read(images: Images) -> list[Floats]:
            return list(session.run(None, {"images": images}))

        return read


def _graph(network: GreyNetwork, selections: Sequence[Selection]) -> bytes:
    nodes: list[NodeProto] = []
    constants: list[TensorProto] = []

    def constant(array: NDArray[Any]) -> str:
        constants.append(numpy_helper.from_array(array, f"constant{len(constants)}"))
        return constants[-1].name

    def node(operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    x = node("Unsqueeze", node("Cast", "images", to=TensorProto.FLOAT), constant(np.array([1])))
    x = node("Sub", x, constant(np.array(MID_GREY, np.float32)))
    deepest = max(selection.stage for selection in selections)
    layers = []
    for index, stage in enumerate(network.stages[: deepest + 1]):
        bias = [] if index else [constant(network.first_bias)]
        geometry = {"strides": [stage.stride] * 2, "pads": [stage.pad] * 4, "group": stage.groups}
        x = node("Relu", node("Conv", x, constant(network.kernels[index]), *bias, **geometry))
        layers.append(x)
        if stage.pooled and index < deepest:
            x = node("LRN", x, size=LRN_WINDOW, alpha=LRN_SCALE * LRN_WINDOW, beta=0.75, bias=1.0)
            x = node("MaxPool", x, kernel_shape=[POOL_WINDOW] * 2, strides=[POOL_STRIDE] * 2)
    outputs = [
        node("Gather", node("Flatten", layers[selection.stage]), constant(selection.units), axis=1)
        for selection in selections
    ]
    graph = helper.make_graph(
        nodes,
        "network",
        [helper.make_tensor_value_info("images", TensorProto.UINT8, None)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
