"""The zoo: from a choice of model to its layers, its identity and the network itself."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import torch
from torch import nn

from invarlab_features.libraries import imported
from invarlab_features.zoo.families import all_entries
from invarlab_features.zoo.interface import Entry, Identity, Layer, ModelChoice, Outline, Uploads
from invarlab_features.zoo.torch_models import TorchModel
from invarlab_features.zoo.weight_files import WeightFiles

if TYPE_CHECKING:
    import onnx

    from invarlab_features.zoo.onnx_models import OnnxModel

CACHED_OUTLINES = 256


@dataclass
class _Slot:
    """Threads that want the same outline wait for one of them to make it."""

    lock: Lock = field(default_factory=Lock)
    # The layers and the input size.
    traced: tuple[tuple[Layer, ...], int] | None = None


class Zoo:
    """Safe to call from several threads. Every call checks that the caller has its uploads."""

    def __init__(
        self,
        weights_folder: Path | None,
        mirror: str,
        offline: bool,
        max_model_bytes: int,
        threads: int = 1,
    ) -> None:
        self._files = WeightFiles(weights_folder, mirror, offline, max_model_bytes)
        self._threads = threads
        self._slot = lru_cache(CACHED_OUTLINES)(_new_slot)

    def entries(self, search: str = "") -> list[Entry]:
        """The models whose name contains `search`, or of that family. timm's need a search."""
        search = search.strip().lower()
        return [
            entry
            for entry in all_entries(search)
            if search in entry.name.lower() or search == entry.family
        ]

    # Tensors made in inference mode do not count their writes, which tracing needs.
    @torch.inference_mode(False)
    def outline(self, choice: ModelChoice, uploads: Uploads) -> Outline:
        """Needs no trained weights and downloads nothing."""
        model = self._model(choice, uploads)
        slot = self._slot(model.layers_key)
        with slot.lock:
            layers, size = slot.traced = slot.traced or model.trace()
        return Outline(layers, model.preprocessing(size), model.family)

    def identify(self, choice: ModelChoice, uploads: Uploads) -> Identity:
        """Builds nothing, but may download trained weights."""
        return self._model(choice, uploads).identify()

    @torch.inference_mode(False)
    def load(self, choice: ModelChoice, uploads: Uploads) -> "nn.Module | onnx.ModelProto":
        """A new network in eval mode on the CPU, or a checked ONNX graph."""
        return self._model(choice, uploads).load()

    def fetch(self, choice: ModelChoice) -> Path:
        """The verified file of a model's trained weights, in the weights folder if there is one."""
        model = TorchModel(choice, None, self._files, self._threads)
        return self._files.get_into_folder(model.source())

    def _model(self, choice: ModelChoice, uploads: Uploads) -> "TorchModel | OnnxModel":
        if choice.onnx:
            build: type[OnnxModel] = imported("invarlab_features.zoo.onnx_models").OnnxModel
            return build(choice, uploads(choice.onnx), self._files.max_bytes, self._threads)
        upload = uploads(choice.checkpoint) if choice.checkpoint else None
        return TorchModel(choice, upload, self._files, self._threads)


def _new_slot(key: Hashable) -> _Slot:
    return _Slot()
