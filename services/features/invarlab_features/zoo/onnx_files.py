"""Reading an uploaded ONNX file: only a self-contained graph of standard operators gets through."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError, Message

from invarlab_core.errors import InputError
from invarlab_features.zoo.weight_files import require_size

STANDARD_DOMAINS = ("", "ai.onnx")
MAX_NODES = 200_000
# Protocol Buffers' own limit, less room for the nodes that are added.
MAX_BYTES = 2**31 - 2**24


def read_onnx(file: Path, label: str, max_bytes: int) -> onnx.ModelProto:
    """With its functions inlined, so that their tensors are layers too."""
    require_size(label, file.stat().st_size, max_bytes)
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{label} is larger than the 2 GB that one ONNX file can hold", "onnx")
    try:
        model = onnx.load_model_from_string(file.read_bytes())
    except DecodeError as error:
        raise InputError(f"{label} is damaged, or is not an ONNX file", "onnx") from error
    # Before any library sees it, since even the checker looks for the files that it names.
    _refuse_what_reaches_outside(model, label)
    _refuse_endless_functions(model, label, min(max_bytes, MAX_BYTES))
    try:
        # Given the message, it would make two more copies of the weights.
        onnx.checker.check_model(file)
        model = onnx.inliner.inline_local_functions(model) if model.functions else model
    except Exception as error:
        raise InputError(f"{label} is not valid ONNX: {brief(error)}", "onnx") from error
    # Anything that was not inlined would be looked up among the runtime's own operators.
    del model.functions[:]
    _refuse_what_reaches_outside(model, label)
    return model


def parts_of(message: Message) -> Iterator[Message]:
    """Itself and all within it, so subgraphs, functions, attributes and sparse tensors too."""
    yield message
    if isinstance(message, onnx.TensorProto):
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from parts_of(part)


def nodes_of(message: Message) -> list[onnx.NodeProto]:
    return [part for part in parts_of(message) if isinstance(part, onnx.NodeProto)]


def brief(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def _refuse_what_reaches_outside(model: onnx.ModelProto, label: str) -> None:
    functions = {(function.domain, function.name) for function in model.functions}
    for part in parts_of(model):
        if isinstance(part, onnx.TensorProto):
            if part.external_data or part.data_location == onnx.TensorProto.EXTERNAL:
                raise InputError(
                    f"{label} keeps the tensor {part.name!r} in another file; export it as one "
                    "file (in PyTorch, with external_data=False)",
                    "onnx",
                )
        elif isinstance(part, onnx.NodeProto):
            # Some of a runtime's own operators load a file that they name.
            if part.domain not in STANDARD_DOMAINS and (part.domain, part.op_type) not in functions:
                raise InputError(
                    f"{label} uses {part.domain}.{part.op_type}; only ONNX's standard operators "
                    "are run, so export it without a runtime's optimisations",
                    "onnx",
                )
            if part.op_type == "Loop":
                raise InputError(f"{label} has a Loop, which may never end; unroll it", "onnx")


def _refuse_endless_functions(model: onnx.ModelProto, label: str, max_bytes: int) -> None:
    """Inlining copies a function for each call."""
    bodies: dict[tuple[str, ...], Message] = {
        (function.domain, function.name, function.overload): function
        for function in model.functions
    }
    bodies[()] = model.graph
    calls = {
        key: [(node.domain, node.op_type, node.overload) for node in nodes_of(body)]
        for key, body in bodies.items()
    }
    n_nodes: dict[tuple[str, ...], int] = {}
    n_bytes: dict[tuple[str, ...], int] = {}
    try:
        for key in filter(bodies.__contains__, TopologicalSorter(calls).static_order()):
            n_nodes[key] = sum(n_nodes.get(call, 1) for call in calls[key])
            own = bodies[key].ByteSize() if key else 0
            n_bytes[key] = own + sum(n_bytes.get(call, 0) for call in calls[key])
    except CycleError as error:
        raise InputError(f"{label} has a function that calls itself", "onnx") from error
    require_size(label, n_bytes[()], max_bytes)
    if n_nodes[()] > MAX_NODES:
        raise InputError(f"{label} has more than {MAX_NODES:,} operators", "onnx")
