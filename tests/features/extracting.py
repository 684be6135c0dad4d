"""Running the extractor in this process, and the plain hooks that it must match."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np
import pytest
import torch
from PIL import Image

from invarlab_analysis.stats.products import Products
from invarlab_core.settings import Settings
from invarlab_features.engine import Engine
from invarlab_features.extraction.extractor import Extractor
from invarlab_features.extraction.interface import Readout
from invarlab_features.zoo.interface import ModelChoice, PreprocessingOverrides
from invarlab_features.zoo.layers import select_layers
from invarlab_features.zoo.tracing import trace

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]

_numbers = count()


@cache
def engine(device, threads):
    return Engine(device, threads)


def pictures(n, size=32, seed=0):
    """Colour images with structure at several scales."""
    rng = np.random.default_rng(seed)
    coarse = [Image.fromarray(rng.integers(0, 200, (5, 5, 3), np.uint8)) for _ in range(n)]
    smooth = np.stack([each.resize((size, size), Image.Resampling.BILINEAR) for each in coarse])
    return smooth + rng.integers(0, 56, smooth.shape, np.uint8)


def relative_error(actual, expected):
    expected = np.asarray(expected, np.float64)
    return np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-300)


class Subject:
    """A zoo model by name, or the module that a function builds."""

    def __init__(
        self, model, device="cpu", size=32, backend="auto", precision="float32", threads=2, **choice
    ):
        self.extractor = Extractor(engine(device, threads), Settings(**choice.pop("settings", {})))
        name = model if isinstance(model, str) else "pixels"
        choice = ModelChoice(name, preprocessing=PreprocessingOverrides(size), **choice)
        self.source = self.extractor.source(choice, None, backend, precision)
        if not isinstance(model, str):

            def load(*_):
                with torch.random.fork_rng([]):
                    torch.manual_seed(0)
                    return model().eval().requires_grad_(False)

            self.extractor.zoo.load = load
            self.source = replace(
                self.source,
                outline=replace(self.source.outline, layers=trace(load(), size, "cpu")),
                identity=replace(self.source.identity, weights_hash=str(next(_numbers))),
            )

    def names(self, *selectors):
        return [layer.name for layer in select_layers(self.source.outline, selectors)]

    def readers(self, readouts):
        readouts = [Readout(each) if isinstance(each, str) else each for each in readouts]
        return self.extractor.readers(self.source, readouts)

    def respond(self, images, readouts):
        groups = self.extractor.responses(self.source, self.readers(readouts), lambda: images)
        return [np.concatenate(parts) for parts in zip(*groups, strict=True)]

    def events(self, images, readouts, zscore=False):
        readers = self.readers(readouts)
        return self.extractor.products(self.source, readers, lambda: images, len(images), zscore)

    def compare(self, images, readouts, zscore=False):
        found = [e for e in self.events(images, readouts, zscore) if not isinstance(e, float)]
        assert [place for place, _ in found] == list(range(len(readouts)))
        precision = self.source.runtime.precision
        return [Products.of_network(p.matrix, precision, p.magnitude) for _, p in found]

    def network(self):
        """The one that was used last."""
        return next(reversed(self.extractor._loaded._loaded.values())).network

    def hooked(self, images, names, dtype=torch.float32):
        """(image, *shape) arrays from one plain batch on the CPU, by hooks that clone."""
        module = self.extractor.zoo.load(self.source.choice, None).to(dtype)
        layers = {layer.name: layer for layer in self.source.outline.layers}
        calls = defaultdict(list)
        for path in {layers[name].module for name in names}:
            module.get_submodule(path).register_forward_hook(
                lambda _, __, output, path=path: calls[path].append(
                    output.clone() if torch.is_tensor(output) else output[0].clone()
                )
            )
        given = self.source.outline.preprocessing
        mean, sd = (torch.tensor(each).view(3, 1, 1) for each in (given.mean, given.sd))
        with torch.no_grad():
            module(
                ((torch.tensor(images).permute(0, 3, 1, 2) / 255 - mean) / sd)
                .contiguous()
                .to(dtype)
            )
        return [calls[layers[name].module][layers[name].call].numpy() for name in names]

    def assert_equals_hooks(self, images, names):
        pairs = zip(names, self.respond(images, names), self.hooked(images, names), strict=True)
        for name, actual, expected in pairs:
            assert relative_error(actual, expected.reshape(len(images), -1)) < 1e-4, name
