"""torchvision's classifiers."""

import re
from functools import cache
from typing import Any

import torchvision
from torch import nn

from invarlab_core.errors import InputError
from invarlab_features.zoo.architecture import Architecture, require_weights
from invarlab_features.zoo.checkpoints import State
from invarlab_features.zoo.interface import Entry, Preprocessing
from invarlab_features.zoo.weight_files import WebFile

FAMILY = "torchvision"
# torchvision's own default is a later recipe for some, which published studies did not use.
IMAGENET = "IMAGENET1K_V1"
# Those of Conwell & Alvarez (2020).
SURVEYED = (
    *("alexnet", "vgg11", "vgg13", "vgg16", "vgg19", "vgg11_bn", "vgg13_bn", "vgg16_bn"),
    *("vgg19_bn", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "squeezenet1_0"),
    *("squeezenet1_1", "densenet121", "densenet161", "densenet169", "densenet201", "googlenet"),
    *("shufflenet_v2_x0_5", "shufflenet_v2_x1_0", "mobilenet_v2", "resnext50_32x4d"),
    *("resnext101_32x8d", "wide_resnet50_2", "wide_resnet101_2", "mnasnet0_5", "mnasnet1_0"),
)
# They are never run outside training.
_AUXILIARY_HEADS = ("aux1.", "aux2.", "AuxLogits.")
_OLD_DENSENET_KEY = re.compile(r"(denselayer\d+\.(?:norm|conv))\.([12]\.)")


class Classifier(Architecture):
    family = FAMILY
    version = torchvision.__version__

    def __init__(self, name: str, weights: str) -> None:
        published = _published(name)
        usual = IMAGENET if IMAGENET in published else next(iter(published))
        chosen = published[usual if weights in ("", "imagenet") else weights]
        recipe = chosen.transforms()
        self.structure = name
        self.preprocessing = Preprocessing(
            recipe.crop_size[0], recipe.interpolation.value, tuple(recipe.mean), tuple(recipe.std)
        )
        self.weights = "imagenet" if chosen.name == IMAGENET else chosen.name
        # SWAG's were first trained on other images.
        self.training = "pretrained" if "SWAG" in chosen.name else "imagenet"
        self.source = WebFile(chosen.url)
        self.fixed_size = name.startswith(("vit_", "maxvit"))

    def build(self, size: int, classes: int | None) -> nn.Module:
        options: dict[str, Any] = {"num_classes": classes} if classes else {}
        if self.structure in ("googlenet", "inception_v3"):
            # transform_input belongs to the preprocessing of their trained weights.
            options.update(transform_input=True, aux_logits=False, init_weights=True)
        elif self.structure.startswith("vit_"):
            options.update(image_size=size)
        elif self.fixed_size:
            options.update(input_size=(size, size))
        network: nn.Module = torchvision.models.get_model(self.structure, **options)
        return network

    def current_keys(self, state: State) -> State:
        return {
            _OLD_DENSENET_KEY.sub(r"\1\2", key): tensor
            for key, tensor in state.items()
            if not (
                self.structure in ("googlenet", "inception_v3") and key.startswith(_AUXILIARY_HEADS)
            )
        }

    def classes_in(self, state: State, usual: State) -> int | None:
        head = [key for key, tensor in usual.items() if tensor.ndim > 1][-1]
        return len(state[head]) if head in state and state[head].ndim else None

    def check_size(self, size: int) -> None:
        if self.fixed_size and size != self.preprocessing.size:
            raise InputError(
                f"these weights of {self.structure} take only size {self.preprocessing.size}; "
                "timm's vision transformers take others",
                "preprocessing.size",
            )


def entries(search: str) -> list[Entry]:
    return [Entry(name, FAMILY, _weights(name)) for name in _names()]


def find(name: str, weights: str) -> Architecture | None:
    if name not in _names():
        return None
    if weights not in _published(name):
        require_weights(name, weights, _weights(name))
    return Classifier(name, weights)


@cache
def _names() -> list[str]:
    return list(torchvision.models.list_models(torchvision.models))


def _published(name: str) -> dict[str, Any]:
    return {weights.name: weights for weights in torchvision.models.get_model_weights(name)}


def _weights(name: str) -> tuple[str, ...]:
    return (*("imagenet" if key == IMAGENET else key for key in _published(name)), "random")
