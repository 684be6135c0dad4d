"""The requests that go to the unit study's engine: `alexnet_caffe` as it was published."""

import threading
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from fnmatch import filter as matching
from functools import lru_cache

from invarlab_core.errors import InputError
from invarlab_features import engine
from invarlab_features.engine import alexnet
from invarlab_features.engine.interface import Floats, Images
from invarlab_features.extraction.interface import Readout, n_units
from invarlab_features.zoo.interface import Layer, ModelChoice

# Each stream of whole early layers holds hundreds of megabytes, so the others wait their turn.
WIDE_UNITS, WIDE_STREAMS = 200_000, 3

_CHAIN = alexnet.ARCHITECTURE
LAYERS = {
    stage.name: Layer(stage.name, stage.name, 0, None, "ReLU", stage.layer.shape, "channels_first")
    for stage in _CHAIN.stages
}


def model_of(choice: ModelChoice) -> engine.Model | None:
    plain = ModelChoice(_CHAIN.name, "random", choice.seed)
    if replace(choice, weights=choice.weights or "random") != plain:
        return None
    return engine.Model(plain.name, plain.weights, plain.seed)


def required_model(choice: ModelChoice) -> engine.Model:
    if not (model := model_of(choice)):
        raise InputError(
            f"this needs {_CHAIN.name} with its own initialisation and preprocessing", "model"
        )
    return model


def chosen_layers(selectors: Sequence[str]) -> list[Layer] | None:
    """None if the selectors may match others. No other layer's name starts with "relu"."""
    matches = [matching(LAYERS, each) if each.startswith("relu") else [] for each in selectors]
    if not matches or not all(matches):
        return None
    return [layer for name, layer in LAYERS.items() if any(name in each for each in matches)]


def source_of(choice: ModelChoice, layer: str) -> str | None:
    return _CHAIN.source(layer) if model_of(choice) else None


def takes_readouts(readouts: Sequence[Readout]) -> bool:
    return all(each.layer in LAYERS and not (each.pool or each.projection) for each in readouts)


def takes_pixels(pixels: Images) -> bool:
    return pixels.shape[1:] == (_CHAIN.input_size, _CHAIN.input_size)


class UnitEngine:
    def __init__(self, shared: engine.Engine) -> None:
        self._engine = shared
        self._wide_streams = threading.Semaphore(WIDE_STREAMS)
        self.weights_hash = lru_cache(1024)(shared.weights_hash)

    def responses(
        self,
        model: engine.Model,
        backend: str,
        chunks: Iterable[Images],
        readouts: Sequence[Readout],
    ) -> Generator[list[Floats], None, None]:
        plain = [engine.Readout(each.layer, each.units) for each in readouts]
        batches = self._engine.responses(model, backend, chunks, plain)
        width = sum(n_units(LAYERS[r.layer]) if r.units is None else len(r.units) for r in readouts)
        with self._wide_streams if width > WIDE_UNITS else nullcontext(), closing(batches):
            yield from batches
