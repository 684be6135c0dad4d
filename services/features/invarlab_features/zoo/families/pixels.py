"""The image itself, as a baseline for any network."""

from collections import OrderedDict

from torch import Tensor, nn

from invarlab_features.zoo.architecture import Architecture, require_weights
from invarlab_features.zoo.interface import Entry, Preprocessing

NAME = "pixels"


class Pixels(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.clone()


class PixelArchitecture(Architecture):
    family = structure = NAME
    version = "1"
    preprocessing = Preprocessing(224, "bilinear", (0.0, 0.0, 0.0), (1.0, 1.0, 1.0))
    weights = training = "none"

    def build(self, size: int, classes: int | None) -> nn.Module:
        return nn.Sequential(OrderedDict(pixels=Pixels()))


def entries(search: str) -> list[Entry]:
    return [Entry(NAME, NAME, ("none",))]


def find(name: str, weights: str) -> Architecture | None:
    if name != NAME:
        return None
    require_weights(name, weights, ["none"])
    return PixelArchitecture()
