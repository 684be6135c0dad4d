"""The original, two-group AlexNet up to relu5, with the engine's random weights."""

import torch
from torch import nn

from invarlab_features.engine import alexnet
from invarlab_features.engine.architecture import LRN_SCALE, LRN_WINDOW, POOL_STRIDE, POOL_WINDOW
from invarlab_features.zoo.architecture import Architecture, require_weights
from invarlab_features.zoo.interface import Entry
from invarlab_features.zoo.preprocessing import CAFFE_PREPROCESSING

CHAIN = alexnet.ARCHITECTURE


class CaffeAlexNet(Architecture):
    family = "caffe"
    structure = CHAIN.name
    version = "1"
    preprocessing = CAFFE_PREPROCESSING
    weights = training = "random"

    def build(self, size: int, classes: int | None) -> nn.Module:
        network = nn.Sequential()
        for number, stage in enumerate(CHAIN.stages, 1):
            geometry = (stage.in_channels, stage.channels, stage.kernel, stage.stride, stage.pad)
            network.add_module(
                f"conv{number}", nn.Conv2d(*geometry, groups=stage.groups, bias=False)
            )
            network.add_module(stage.name, nn.ReLU())
            if stage.pooled:
                norm = nn.LocalResponseNorm(LRN_WINDOW, alpha=LRN_SCALE * LRN_WINDOW)
                network.add_module(f"norm{number}", norm)
                network.add_module(f"pool{number}", nn.MaxPool2d(POOL_WINDOW, POOL_STRIDE))
        return network

    def build_random(self, size: int, seed: int) -> nn.Module:
        network = self.build(size, None)
        kernels = enumerate(alexnet.weights(seed).values(), 1)
        network.load_state_dict(
            {f"conv{number}.weight": torch.from_numpy(kernel) for number, kernel in kernels}
        )
        return network


def entries(search: str) -> list[Entry]:
    return [Entry(CHAIN.name, CaffeAlexNet.family, ("random",))]


def find(name: str, weights: str) -> Architecture | None:
    if name != CHAIN.name:
        return None
    require_weights(name, weights, ["random"])
    return CaffeAlexNet()
