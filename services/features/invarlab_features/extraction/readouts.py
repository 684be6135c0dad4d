"""Checking a read-out, and applying it to a layer where that lies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from invarlab_core.errors import InputError
from invarlab_features import engine
from invarlab_features.engine.catalog import checked_units, require_choice
from invarlab_features.extraction.interface import Network, Readout, n_units
from invarlab_features.extraction.projection import Projector
from invarlab_features.zoo.interface import Layer, Outline
from invarlab_features.zoo.layers import suggestion

POOLS = ("mean", "max", "cls")


class Reader:
    """A read-out that is known to fit its layer."""

    def __init__(self, readout: Readout, outline: Outline, device: str) -> None:
        self.layer = layer = _find(readout.layer, outline)
        self.width = n_units(layer)
        self._pool, self._units, self._project = readout.pool, None, None
        if readout.pool:
            _check_pool(readout, layer)
            if layer.layout != "flat":
                self.width = layer.shape[0 if layer.layout == "channels_first" else -1]
        if readout.units is not None:
            units = checked_units(engine.Readout(layer.name, readout.units), self.width)
            self._units, self.width = torch.tensor(units, device=device), len(units)
        if readout.projection:
            self._project = Projector(readout.projection, self.width, device)
            self.width = readout.projection.size

    def __call__(self, output: Tensor, in_any_order: bool = False) -> Tensor:
        """(batch, width) float32, which may share the output's memory.

        `in_any_order` allows a whole layer's units in the order of memory, to save a copy.
        """
        if self._pool:
            values = self._pooled(output)
        elif self._units is not None:
            starts = torch.arange(len(output), device=output.device) * n_units(self.layer)
            values = output.take(starts[:, None] + self._units)
        else:
            if in_any_order and not self._project:
                output = output.permute(0, *sorted(range(1, output.ndim), key=output.stride)[::-1])
            values = output.reshape(len(output), -1)
        values = values.float().contiguous()
        return self._project(values) if self._project else values

    def _pooled(self, output: Tensor) -> Tensor:
        """A layer with no positions is its own pool."""
        layout = self.layer.layout
        if layout == "flat":
            return output.reshape(len(output), -1)
        if self._pool == "cls":
            return output[:, 0]
        by_position = output.movedim(1, -1) if layout == "channels_first" else output
        by_position = by_position.reshape(len(output), -1, by_position.shape[-1])
        patches = by_position[:, self.layer.prefix_tokens :]
        return patches.amax(1) if self._pool == "max" else patches.mean(1, dtype=torch.float32)


def read_layers(
    network: Network, batches: list[Tensor], readers: Sequence[Reader], in_any_order: bool = False
) -> Iterator[tuple[int, list[Tensor]]]:
    """Each reader's place and its values by batch, which are good until the next are asked for."""
    places = defaultdict[Layer, list[int]](list)
    for place, reader in enumerate(readers):
        places[reader.layer].append(place)
    layers = network.run(batches, list(places))
    del batches
    for layer, outputs in layers:
        for place in places[layer]:
            values = [readers[place](output, in_any_order) for output in outputs]
            yield place, values
            values.clear()


def _find(name: str, outline: Outline) -> Layer:
    for layer in outline.layers:
        if layer.name == name:
            return layer
    hint = suggestion(name, (layer.name for layer in outline.layers))
    raise InputError(f"the model has no layer {name!r}{hint}", "layer")


def _check_pool(readout: Readout, layer: Layer) -> None:
    require_choice("pool", readout.pool, POOLS)
    if readout.units is not None:
        raise InputError(f"choose units of {layer.name} or pool it, but not both", "pool")
    if readout.pool == "cls" and not layer.class_token:
        raise InputError(f"{layer.name} has no class token; pool it by mean or max", "pool")
    if layer.layout == "flat" and sum(length > 1 for length in layer.shape) > 1:
        raise InputError(
            f"{layer.name} cannot be pooled: which axes of {layer.shape} are positions is not "
            "known. Leave the layer out, or read all of its units",
            "pool",
        )
