"""An ONNX graph's layers. Files often lack shapes, so it is run to find them."""

from collections.abc import Collection
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from invarlab_core.errors import InputError
from invarlab_features.zoo.interface import Layer
from invarlab_features.zoo.layers import distinct_name, with_blocks
from invarlab_features.zoo.layouts import Layouts
from invarlab_features.zoo.onnx_files import brief, nodes_of
from invarlab_features.zoo.onnx_input import ADDED, FLOATS
from invarlab_features.zoo.onnx_trials import MAX_WORKING_BYTES, Step, Trial

Shapes = dict[str, tuple[int, ...]]

_SPATIAL = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"}
_CHANGE_NOTHING = {
    *("Identity", "Dropout", "Cast", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze")
}


def trace_onnx(trial: Trial, label: str) -> tuple[Layer, ...]:
    """Each tensor whose rows belong to one image each."""
    model, size = trial.model, trial.size
    images = np.random.default_rng(0).standard_normal((trial.batch, 3, size, size), np.float32)
    given = f"{trial.batch} images of size {size}"
    try:
        shapes = _shapes(trial, images)
        mixed = _mixed(trial, shapes, images) if shapes else set()
    except MemoryError as error:
        raise InputError(
            f"{label} needs more than {MAX_WORKING_BYTES >> 30} GiB of working memory for "
            f"{given}; export it for smaller images, or with a fixed batch of 1",
            "onnx",
        ) from error
    except Exception as error:  # The runtime's errors share no other base class.
        raise InputError(f"{label} does not run on {given}: {brief(error)}", "onnx") from error
    if unstable := [output.name for output in model.graph.output if output.name in mixed]:
        raise InputError(
            f"in {label}, {unstable[0]!r} depends on chance or on the other images of a batch; "
            "export the network in eval mode, without dynamic quantisation",
            "onnx",
        )
    layers = _layers(model, {name: shapes[name] for name in shapes.keys() - mixed}, size)
    if not layers:
        raise InputError(f"{label} computes no tensor whose first axis is the batch", "onnx")
    return layers


def _layers(model: onnx.ModelProto, shapes: Shapes, size: int) -> tuple[Layer, ...]:
    layouts = Layouts(size)
    block_ends = _block_ends(model, shapes)
    layers = []
    taken: set[str] = set()
    for node in model.graph.node:
        for name in filter(shapes.__contains__, node.output):
            shape = shapes[name]
            if node.op_type == "Concat" and node.input[0] not in shapes:
                # Learned tokens, put before those of the patches.
                patches = shapes.get(node.input[-1], ())
                if len(shape) == len(patches) == 2 and shape[1] == patches[1]:
                    layouts.prefix_tokens += shape[0] - patches[0]
            layout, prefix = layouts.place(shape, node.op_type in _SPATIAL)
            layers.append(
                Layer(
                    name=distinct_name(name, taken),
                    module=name,
                    call=0,
                    element=None,
                    type=node.op_type,
                    shape=shape,
                    layout=layout,
                    prefix_tokens=prefix,
                    class_token=prefix > 0,
                    in_all=node.op_type not in _CHANGE_NOTHING,
                    in_blocks=name in block_ends,
                )
            )
    return with_blocks(layers)


def _block_ends(model: onnx.ModelProto, shapes: Shapes) -> set[str]:
    """Each sum of two branches, or the ReLU after it."""
    ends = set()
    for node in model.graph.node:
        if node.op_type == "Add" and node.output[0] in shapes:
            if all(shapes.get(term) == shapes[node.output[0]] for term in node.input):
                ends.add(node.output[0])
        elif node.op_type == "Relu" and node.input[0] in ends:
            ends = ends - {node.input[0]} | {node.output[0]}
    return ends


def _shapes(trial: Trial, images: Any) -> Shapes:
    """For one image, of the floating-point tensors that depend on the images' values."""
    model = trial.model
    typed = onnx.shape_inference.infer_shapes(model).graph
    floats = {
        value.name
        for value in (*typed.value_info, *typed.output)
        if value.type.tensor_type.elem_type in FLOATS
    }
    reached = {model.graph.input[0].name}
    computed = []
    for node in model.graph.node:
        reads = {name for inner in nodes_of(node) for name in inner.input}
        if node.op_type not in ("Shape", "Size") and reads & reached:
            reached.update(filter(None, node.output))
            if not any(name.startswith(ADDED) for name in node.input):
                computed += [name for name in node.output if name in floats]
    if not computed:
        return {}
    (found,) = trial.run(computed, [("Shape", {})], [images])
    return {
        name: tuple(shape[1:].tolist())
        for name, shape in found.items()
        if shape[:1].tolist() == [len(images)] and shape.all()
    }


def _mixed(trial: Trial, names: Collection[str], images: Any) -> set[str]:
    """Those whose other rows change with the last image, or from one run to the next."""
    sums: list[Step] = [
        ("Cast", {"to": TensorProto.FLOAT}),
        ("Flatten", {}),
        ("ReduceL1", {"axes": [1]}),
    ]
    kept = max(len(images) - 1, 1)
    changed = images.copy()
    changed[kept:] = 3 * changed[kept:] + 2
    before, after = trial.run(names, sums, [images, changed])
    return {
        name
        for name in names
        if not np.allclose(before[name][:kept], after[name][:kept], 1e-6, 0, equal_nan=True)
    }
