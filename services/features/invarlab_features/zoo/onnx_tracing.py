"""An ONNX graph's layers. Files often lack shapes, so it is run to find them."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

from invarlab_core.errors import InputError
from invarlab_features.zoo.interface import Layer
from invarlab_features.zoo.layers import distinct_name, with_blocks
from invarlab_features.zoo.layouts import Layouts
from invarlab_features.zoo.onnx_files import STANDARD_DOMAINS, brief, nodes_of
from invarlab_features.zoo.onnx_input import ADDED, FLOATS

Shapes = dict[str, tuple[int, ...]]

BATCH = 5
_SPATIAL = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"}
_CHANGE_NOTHING = {
    *("Identity", "Dropout", "Cast", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze")
}


def trace_onnx(model: onnx.ModelProto, label: str) -> tuple[Layer, ...]:
    """For a graph with the standard input: each tensor whose rows belong to one image each."""
    batch, _, size, _ = (axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim)
    images = np.random.default_rng(0).standard_normal((batch or BATCH, 3, size, size), np.float32)
    try:
        shapes = _shapes(model, images)
        mixed = _mixed(model, shapes, images) if shapes else set()
    except Exception as error:  # The runtime's errors share no other base class.
        raise InputError(
            f"{label} does not run on {len(images)} images of size {size}: {brief(error)}", "onnx"
        ) from error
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


def _shapes(model: onnx.ModelProto, images: Any) -> Shapes:
    """For one image, of the floating-point tensors that depend on the images' values."""
    typed = onnx.shape_inference.infer_shapes(model).graph
    floats = {
        value.name
        for value in (*typed.value_info, *typed.output)
        if value.type.tensor_type.elem_type in FLOATS
    }
    del typed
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
    found = _probe(model, computed, [("Shape", {})])(images)
    return {
        name: tuple(shape[1:].tolist())
        for name, shape in found.items()
        if shape[:1].tolist() == [len(images)] and shape.all()
    }


def _mixed(model: onnx.ModelProto, names: Collection[str], images: Any) -> set[str]:
    """Those whose other rows change with the last image, or from one run to the next."""
    rows: list[tuple[str, dict[str, Any]]] = [("Cast", {"to": TensorProto.FLOAT}), ("Flatten", {})]
    run = _probe(model, names, [*rows, ("ReduceL1", {"axes": [1]})])
    kept = max(len(images) - 1, 1)
    changed = images.copy()
    changed[kept:] = 3 * changed[kept:] + 2
    before, after = run(images), run(changed)
    return {
        name
        for name in names
        if not np.allclose(before[name][:kept], after[name][:kept], 1e-6, 0, equal_nan=True)
    }


def _probe(
    model: onnx.ModelProto, names: Collection[str], steps: list[tuple[str, dict[str, Any]]]
) -> Callable[[Any], dict[str, Any]]:
    """A function of images that gives each named tensor after `steps`, which make it small."""
    opset = max(used.version for used in model.opset_import if used.domain in STANDARD_DOMAINS)
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    graph = probe.graph
    del graph.node[:], graph.output[:]
    graph.initializer.append(helper.make_tensor(f"{ADDED}axes", TensorProto.INT64, [1], [1]))
    wanted = set(names)
    outputs = {}
    for node in model.graph.node:
        graph.node.append(node)
        for name in wanted.intersection(node.output):
            latest = name
            for operator, attributes in steps:
                inputs, latest = [latest], f"{ADDED}{operator}/{name}"
                if "axes" in attributes and opset >= 18:
                    inputs, attributes = [*inputs, f"{ADDED}axes"], {}
                graph.node.append(helper.make_node(operator, inputs, [latest], **attributes))
            graph.output.add(name=latest)
            outputs[name] = latest
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # In the file's order, each tensor is reduced and freed as soon as it is made.
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(
        probe.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )

    def run(images: Any) -> dict[str, Any]:
        values = session.run(list(outputs.values()), {model.graph.input[0].name: images})
        return dict(zip(outputs, values, strict=True))

    return run
