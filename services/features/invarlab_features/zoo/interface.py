"""What the zoo is asked, and what it answers. Importing this loads no network library."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Layout = Literal["channels_first", "channels_last", "tokens", "flat"]
Channels = tuple[float, ...]

# Gives an upload as a local file. That may take a copy, so it is called only to read one.
Upload = Callable[[], Path]
# From an upload's id. It raises InputError if the caller's project lacks it.
Uploads = Callable[[str], Upload]


@dataclass(frozen=True)
class Initialisation:
    # "default" (the architecture's own), "lecun", "he" or "xavier".
    scheme: str = "default"
    # "normal" or "uniform".
    distribution: str = "normal"
    gain: float = 1.0


@dataclass(frozen=True)
class Preprocessing:
    """The network gets RGB (pixel / 255 - mean) / sd, the whole image resized to size x size."""

    size: int
    # "bilinear" or "bicubic".
    interpolation: str
    mean: Channels
    sd: Channels


@dataclass(frozen=True)
class PreprocessingOverrides:
    """What is None follows the weights."""

    size: int | None = None
    interpolation: str | None = None
    mean: Channels | None = None
    sd: Channels | None = None


@dataclass(frozen=True)
class ModelChoice:
    name: str
    # "random", named weights or an upload's id. Empty for the model's usual ones.
    weights: str = ""
    seed: int = 0
    initialisation: Initialisation = Initialisation()
    preprocessing: PreprocessingOverrides = PreprocessingOverrides()
    # The id of an uploaded ONNX file, which then is the model.
    onnx: str = ""

    @property
    def checkpoint(self) -> str:
        """The id of the uploaded weights, or empty."""
        return self.weights if re.fullmatch("[0-9a-f]{64}", self.weights) else ""


@dataclass(frozen=True)
class Layer:
    """One tensor of a forward pass. Its first axis is the batch, one row per image."""

    name: str
    # For `get_submodule`, so empty for the network itself; or the name of an ONNX tensor.
    module: str
    # Which call of that module in one forward pass, from 0.
    call: int
    # The index into what the call returns, if that is a tuple or list.
    element: int | None
    # The module's class, or the ONNX operator.
    type: str
    # For one image.
    shape: tuple[int, ...]
    # Of `shape`: (channels, *positions), (*positions, channels), (tokens, channels), or no
    # known positions.
    layout: Layout
    # How many tokens come before those of the patches, and whether the first is a class token.
    prefix_tokens: int = 0
    class_token: bool = False
    in_all: bool = True
    in_blocks: bool = False


@dataclass(frozen=True)
class Outline:
    # Every output that can be asked for, in the order in which the network finishes them.
    layers: tuple[Layer, ...]
    preprocessing: Preprocessing
    family: str


@dataclass(frozen=True)
class Identity:
    # Changes whenever the architecture or its weights do.
    weights_hash: str
    # "random", "imagenet", "taskonomy", "pretrained", "checkpoint", "onnx" or named weights.
    weights: str
    # "random", "imagenet", "taskonomy", "pretrained" or "own".
    training: str


@dataclass(frozen=True)
class Entry:
    name: str
    family: str
    # The usual ones first.
    weights: tuple[str, ...]
