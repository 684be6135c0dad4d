"""`timm:NAME`, for the names in timm's registry. timm is imported only for those."""

from functools import cache
from pathlib import Path
from typing import Any

from torch import nn

from invarlab_core.errors import InputError
from invarlab_features.libraries import imported
from invarlab_features.zoo.architecture import Architecture, require_weights
from invarlab_features.zoo.checkpoints import State
from invarlab_features.zoo.interface import Entry, Preprocessing
from invarlab_features.zoo.layers import suggestion
from invarlab_features.zoo.weight_files import HubFile, Source, WebFile

FAMILY = "timm"
PREFIX = "timm:"


class TimmModel(Architecture):
    family = FAMILY
    training = "pretrained"

    def __init__(self, name: str, weights: str) -> None:
        timm = imported("timm")
        config = timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
        # A tag can change the classes and the input size, so it is part of the structure.
        self._name = name.partition(".")[0] + (f".{config.tag}" if config.tag else "")
        self.structure = PREFIX + self._name
        self.version = timm.__version__
        self.preprocessing = Preprocessing(
            max(config.input_size[1:]),
            "bilinear" if config.interpolation == "bilinear" else "bicubic",
            tuple(map(float, config.mean)),
            tuple(map(float, config.std)),
        )
        self.weights = weights or "pretrained"
        self.source = _source(config)
        self.fixed_size = config.fixed_input_size
        heads: Any = config.classifier or ()
        self._heads = [heads] if isinstance(heads, str) else list(heads)

    def build(self, size: int, classes: int | None) -> nn.Module:
        return self._create(size, num_classes=classes)

    def build_trained(self, size: int, file: Path, max_bytes: int) -> nn.Module:
        # timm converts some published files as it loads them, and fits positions to the size.
        overlay = {"file": str(file), "custom_load": False}
        return self._create(size, pretrained=True, pretrained_cfg_overlay=overlay)

    def classes_in(self, state: State, usual: State) -> int | None:
        for head in self._heads:
            weight = state.get(f"{head}.weight")
            if weight is not None and weight.ndim:
                return len(weight)
        # timm saves a network without a classifier as one with no classes.
        return 0 if any(f"{head}.weight" in usual for head in self._heads) else None

    def _create(self, size: int, **options: Any) -> nn.Module:
        timm = imported("timm")
        if self.fixed_size:
            options["img_size"] = size if size != self.preprocessing.size else None
        network: nn.Module = timm.create_model(self._name, **options)
        cutter = getattr(network, "patch_embed", None)
        if isinstance(cutter, timm.layers.PatchEmbed) and not cutter.dynamic_img_pad:
            side = cutter.patch_size[0]
            if size % side and size != self.preprocessing.size:
                raise InputError(
                    f"{self.structure} would crop an image of size {size}; "
                    f"give a multiple of {side}",
                    "preprocessing.size",
                )
        return network


def entries(search: str) -> list[Entry]:
    return _entries() if search else []


def find(name: str, weights: str) -> Architecture | None:
    if not name.startswith(PREFIX):
        return None
    # Only the registry's names get through, since timm would also take a path or a repository.
    wanted, known = name.removeprefix(PREFIX), _names()
    if wanted not in known:
        hint = suggestion(name, (PREFIX + other for other in known))
        raise InputError(f"timm's registry has no model {wanted!r}{hint}", "name")
    tags = sorted(other.partition(".")[2] for other in known if other.startswith(f"{wanted}."))
    require_weights(name, weights, ["pretrained", *tags, "random"])
    return TimmModel(f"{wanted}.{weights}" if weights in tags else wanted, weights)


@cache
def _entries() -> list[Entry]:
    timm = imported("timm")
    trained = set(timm.list_pretrained())
    return [
        Entry(PREFIX + name, FAMILY, ("pretrained", "random") if name in trained else ("random",))
        for name in timm.list_models(include_tags=True)
    ]


@cache
def _names() -> set[str]:
    """With and without a tag."""
    timm = imported("timm")
    return {*timm.list_models(), *timm.list_models(include_tags=True)}


def _source(config: Any) -> Source | None:
    if not config.hf_hub_id:
        return WebFile(config.url) if config.url else None
    repository, _, revision = config.hf_hub_id.partition("@")
    name = config.hf_hub_filename or "pytorch_model.bin"
    safe = name.replace("pytorch_model.bin", "model.bin").replace(".bin", ".safetensors")
    return HubFile(repository, tuple(dict.fromkeys([safe, name])), revision or "main")
