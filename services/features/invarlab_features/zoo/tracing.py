"""A PyTorch network's layers, from the calls of a forward pass."""

import re
from collections import Counter
from collections.abc import Sequence

import torch
from torch import nn

from invarlab_core.errors import InputError
from invarlab_features.zoo.calls import Call, record_calls
from invarlab_features.zoo.interface import Layer
from invarlab_features.zoo.layers import distinct_name, with_blocks
from invarlab_features.zoo.layouts import Layouts

# Shapes alone cost nothing, so the batch can be a prime that no other axis is. With real values,
# two small batches tell its axis from the others.
META_BATCHES = (1009,)
REAL_BATCHES = (2, 3)

_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
_SPATIAL = (
    *(nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d, nn.BatchNorm2d, nn.GroupNorm, nn.Upsample),
    *(nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d, nn.AdaptiveMaxPool2d, nn.ZeroPad2d),
)
# Blocks that join their branches without a sum, or that may have none.
_OTHER_BLOCKS = re.compile(
    r"_?(Dense(Block|Stage)|Fire|Inception(Resnet)?[A-E]?|Reduction[AB]|InvertedResidual"
    r"|DepthwiseSeparableConv|OsaBlock)"
)


def trace(network: nn.Module, size: int, device: str) -> tuple[Layer, ...]:
    """Every output whose first axis is the batch. The others would mix images."""
    for path, module in network.named_modules():
        if isinstance(module, _BATCH_NORMS) and module.running_mean is None:
            raise InputError(f"{path} keeps no running statistics, so it would mix images", "name")
    batches = META_BATCHES if device == "meta" else REAL_BATCHES
    passes = [record_calls(network, torch.zeros(n, 3, size, size, device=device)) for n in batches]
    calls = passes[0]
    n_calls = Counter(call.path for call in calls)
    blocks = _blocks(calls)
    prefix_tokens, class_token = _prefix_tokens(network)
    layouts = Layouts(size, prefix_tokens)
    layers = []
    taken: set[str] = set()
    for call, *twins in zip(*passes, strict=True):
        shapes = _per_image([call, *twins], batches)
        for element, shape in shapes.items():
            name = call.path or "output"
            name += f"-{call.number + 1}" if n_calls[call.path] > 1 else ""
            name += f"-out{element}" if len(shapes) > 1 else ""
            layout, prefix = layouts.place(shape, isinstance(call.module, _SPATIAL))
            layers.append(
                Layer(
                    distinct_name(name, taken),
                    call.path,
                    call.number,
                    element,
                    type(call.module).__name__,
                    shape,
                    layout,
                    prefix,
                    class_token=class_token and prefix > 0,
                    in_all=not (call.delegates or call.changes_nothing),
                    in_blocks=call in blocks,
                )
            )
    return with_blocks(layers)


def _per_image(calls: Sequence[Call], batches: Sequence[int]) -> dict[int | None, tuple[int, ...]]:
    return {
        element: shape[1:]
        for element, shape in calls[0].shapes.items()
        if all(
            call.shapes[element] == (batch, *shape[1:])
            for call, batch in zip(calls, batches, strict=True)
        )
        and all(length % META_BATCHES[0] for length in shape[1:] if shape[0] in META_BATCHES)
    }


def _blocks(calls: Sequence[Call]) -> set[Call]:
    """The outermost calls of the classes that sum branches anywhere in this network."""
    classes = {
        type(call.module)
        for call in calls
        if call.parent
        and (call.adds_branches or _OTHER_BLOCKS.fullmatch(type(call.module).__name__))
    }
    blocks, inside = set(), set()
    for call in reversed(calls):
        if call.parent in inside:
            inside.add(call)
        elif call.parent and type(call.module) in classes:
            blocks.add(call)
            inside.add(call)
    return blocks


def _prefix_tokens(network: nn.Module) -> tuple[int, bool]:
    """How many tokens come before the patches, and whether a class token leads them."""
    for name, parameter in network.named_parameters():
        if re.search("(cls|class)_?(token|embedding)", name):
            held = parameter.shape[1] if parameter.ndim == 3 else 1
            return getattr(network, "num_prefix_tokens", held), True
    return getattr(network, "num_prefix_tokens", 0), False
