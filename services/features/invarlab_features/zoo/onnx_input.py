"""Giving an ONNX graph the input that every network here takes: float32 (batch, 3, size, size)."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from invarlab_core.errors import InputError

# Starts the names of what is added to a lab's graph.
ADDED = "invarlab/"
FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)
# ITU-R 601, as in Pillow and torchvision.
LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class ImageInput:
    name: str
    element_type: int
    channels: int
    channels_last: bool
    # None where the file leaves it open.
    batch: int | None
    size: int | None


def image_input(model: onnx.ModelProto, label: str) -> ImageInput:
    # Old exporters list the weights as inputs too.
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    if len(inputs) != 1:
        names = ", ".join(value.name for value in inputs) or "none"
        raise InputError(f"{label} must have one input, the images; it has {names}", "onnx")
    tensor = inputs[0].type.tensor_type
    axes = [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]
    if tensor.elem_type not in FLOATS:
        raise InputError(f"{label} must take floating-point images; export it so", "onnx")
    if len(axes) != 4 or (axes[1] in (1, 3)) == (axes[3] in (1, 3)):
        raise InputError(
            f"{label} takes {[axis or '?' for axis in axes]}, but must take (batch, channels, "
            "rows, columns) or (batch, rows, columns, channels), with 1 or 3 channels",
            "onnx",
        )
    channels_last = axes[3] in (1, 3)
    channels = axes.pop(3 if channels_last else 1) or 3
    batch, rows, columns = axes
    if rows and columns and rows != columns:
        raise InputError(f"{label} takes {rows} x {columns} images, which are not square", "onnx")
    size = rows or columns
    return ImageInput(inputs[0].name, tensor.elem_type, channels, channels_last, batch, size)


def standardise_input(model: onnx.ModelProto, given: ImageInput, size: int) -> None:
    """In place. The graph's one input is then first, and its batch axis stays as it was."""
    graph = model.graph
    steps = []
    if given.channels == 1:
        luma = np.reshape(LUMA, (1, 3, 1, 1)).astype(np.float32)
        graph.initializer.append(numpy_helper.from_array(luma, f"{ADDED}luma"))
        steps.append(helper.make_node("Conv", ["", f"{ADDED}luma"], []))
    if given.channels_last:
        steps.append(helper.make_node("Transpose", [""], [], perm=[0, 2, 3, 1]))
    if given.element_type != TensorProto.FLOAT:
        steps.append(helper.make_node("Cast", [""], [], to=given.element_type))
    names = [f"{ADDED}images{number}" for number in range(len(steps))] + [given.name]
    for number, node in enumerate(steps):
        node.input[0] = names[number]
        node.output.append(names[number + 1])
        graph.node.insert(number, node)
    shape = [given.batch or "batch", 3, size, size]
    del graph.input[:]
    graph.input.append(helper.make_tensor_value_info(names[0], TensorProto.FLOAT, shape))
    # From this version on, weights need not be inputs.
    model.ir_version = max(model.ir_version, 4)
    # Exporters leave the shapes of their example here, which a runtime may take as true.
    del graph.value_info[:]
    for output in graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
