"""Running an uploaded graph for the first time, within a limit on its memory."""

import threading
from collections.abc import Collection, Sequence
from functools import cache
from math import prod
from typing import Any

import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from invarlab_features.engine.onnx_network import session_options
from invarlab_features.zoo.onnx_files import STANDARD_DOMAINS
from invarlab_features.zoo.onnx_input import ADDED, FLOATS

# An operator and its attributes.
Step = tuple[str, dict[str, Any]]

# For all that a batch holds at one time, weights apart.
MAX_WORKING_BYTES = 2 << 30
# Where the file leaves it open.
BATCH = 5
# Smaller tensors stay in the graph, since shapes may follow from them.
_WEIGHT_VALUES = 1024
# The runtime can limit only the one arena that a process shares, so trials take turns.
_ARENA_TURN = threading.Lock()


class Trial:
    """A graph with the standard input. Its weights become inputs, so that nothing copies them."""

    def __init__(self, whole: onnx.ModelProto, threads: int) -> None:
        graph = whole.graph
        batch, _, self.size, _ = (a.dim_value for a in graph.input[0].type.tensor_type.shape.dim)
        self.batch: int = batch or BATCH
        self._threads = threads
        self._weights = {}
        inputs, constants = list(graph.input), []
        for tensor in graph.initializer:
            if tensor.data_type in FLOATS and prod(tensor.dims) > _WEIGHT_VALUES:
                self._weights[tensor.name] = numpy_helper.to_array(tensor)
                described = (tensor.name, tensor.data_type, tensor.dims)
                inputs.append(helper.make_tensor_value_info(*described))
            else:
                constants.append(tensor)
        light = helper.make_graph(graph.node, "trial", inputs, graph.output, constants)
        light.sparse_initializer.extend(graph.sparse_initializer)
        self.model = helper.make_model(
            light, opset_imports=whole.opset_import, ir_version=whole.ir_version
        )

    def run(
        self, names: Collection[str], steps: Sequence[Step], batches: Sequence[Any]
    ) -> list[dict[str, Any]]:
        """For each batch, the named tensors after `steps`, which make them small."""
        probe, outputs = self._probe(set(names), steps)
        options = session_options(optimised=False)
        # In the file's order, each tensor is reduced and freed as soon as it is made.
        options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
        options.enable_mem_pattern = False
        options.intra_op_num_threads = self._threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_env_allocators", "1")
        emptying = onnxruntime.RunOptions()
        emptying.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        image_input, wanted = self.model.graph.input[0].name, list(outputs.values())
        with _ARENA_TURN:
            _make_arena()
            try:
                session = onnxruntime.InferenceSession(probe, options, ["CPUExecutionProvider"])
                results = [
                    session.run(wanted, {image_input: images, **self._weights}, emptying)
                    for images in batches
                ]
            except Exception as error:
                if "is smaller than requested bytes" in str(error):
                    raise MemoryError from error
                raise
        # Copies, since the results lie in the arena.
        return [
            {name: values.copy() for name, values in zip(outputs, each, strict=True)}
            for each in results
        ]

    def _probe(self, names: set[str], steps: Sequence[Step]) -> tuple[bytes, dict[str, str]]:
        """The graph with the steps put in, and its output for each name."""
        model = self.model
        opset = max(used.version for used in model.opset_import if used.domain in STANDARD_DOMAINS)
        probe = onnx.ModelProto()
        probe.CopyFrom(model)
        graph = probe.graph
        del graph.node[:], graph.output[:]
        graph.initializer.append(helper.make_tensor(f"{ADDED}axes", TensorProto.INT64, [1], [1]))
        outputs = {}
        for node in model.graph.node:
            graph.node.append(node)
            for name in names.intersection(node.output):
                latest = name
                for operator, attributes in steps:
                    inputs, latest = [latest], f"{ADDED}{operator}/{name}"
                    if "axes" in attributes and opset >= 18:
                        inputs, attributes = [*inputs, f"{ADDED}axes"], {}
                    graph.node.append(helper.make_node(operator, inputs, [latest], **attributes))
                graph.output.add(name=latest)
                outputs[name] = latest
        return probe.SerializeToString(), outputs


@cache
def _make_arena() -> None:
    place = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    # Strategy 1 grows it by what is asked for, and not by doubling.
    limits = onnxruntime.OrtArenaCfg({"max_mem": MAX_WORKING_BYTES, "arena_extend_strategy": 1})
    onnxruntime.create_and_register_allocator(place, limits)
