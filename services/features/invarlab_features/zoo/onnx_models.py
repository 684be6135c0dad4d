"""A lab's ONNX file as a model."""

from collections.abc import Hashable

import onnx

from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_features.zoo.interface import (
    Identity,
    Initialisation,
    Layer,
    ModelChoice,
    Preprocessing,
    Upload,
)
from invarlab_features.zoo.onnx_files import read_onnx
from invarlab_features.zoo.onnx_input import image_input, standardise_input
from invarlab_features.zoo.onnx_tracing import trace_onnx
from invarlab_features.zoo.onnx_trials import Trial
from invarlab_features.zoo.preprocessing import SIZES, resolve

FAMILY = "onnx"
# Raise it when the nodes that are put before a graph change.
VERSION = 1
MAX_BATCH = 256


class OnnxModel:
    family = FAMILY

    def __init__(self, choice: ModelChoice, upload: Upload, max_bytes: int, threads: int) -> None:
        self._choice = choice
        self._upload = upload
        self._max_bytes = max_bytes
        self._threads = threads
        self._label = f"the ONNX file of {choice.name}"
        if choice.weights or choice.initialisation != Initialisation():
            raise InputError("an ONNX file holds its own weights", "weights")
        if choice.preprocessing.mean is None or choice.preprocessing.sd is None:
            raise InputError(
                f"{self._label} does not say how its images were normalised: give "
                "preprocessing.mean and preprocessing.sd, for pixels from 0 to 1",
                "preprocessing",
            )
        self.preprocessing(0)
        self.layers_key: Hashable = (FAMILY, choice.onnx, choice.preprocessing.size)

    def preprocessing(self, size: int) -> Preprocessing:
        return resolve(Preprocessing(size, "bilinear", (), ()), self._choice.preprocessing)

    def trace(self) -> tuple[tuple[Layer, ...], int]:
        trial = Trial(self.load(), self._threads)
        return trace_onnx(trial, self._label), trial.size

    def identify(self) -> Identity:
        return Identity(content_key(FAMILY, VERSION, self._choice.onnx), FAMILY, "own")

    def load(self) -> onnx.ModelProto:
        model = read_onnx(self._upload(), self._label, self._max_bytes)
        given = image_input(model, self._label)
        size = self._choice.preprocessing.size or given.size
        if size is None:
            raise InputError(
                f"{self._label} takes images of any size; give preprocessing.size",
                "preprocessing.size",
            )
        if given.size not in (None, size):
            raise InputError(f"{self._label} takes only size {given.size}", "preprocessing.size")
        if size not in SIZES or (given.batch or 1) > MAX_BATCH:
            raise InputError(
                f"{self._label} must take a size from {SIZES[0]} to {SIZES[-1]}, and a batch of "
                f"any size or at most {MAX_BATCH}; export it so",
                "onnx",
            )
        standardise_input(model, given, size)
        return model
