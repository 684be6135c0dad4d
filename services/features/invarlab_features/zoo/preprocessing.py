"""A model's own preprocessing, with a request's changes."""

from dataclasses import asdict, replace
from math import isfinite

from invarlab_core.errors import InputError
from invarlab_features.engine import alexnet
from invarlab_features.zoo.interface import Preprocessing, PreprocessingOverrides

SIZES = range(8, 1025)
# The original AlexNet takes pixels from 0 to 255, less their means.
CAFFE_PREPROCESSING = Preprocessing(
    alexnet.ARCHITECTURE.input_size,
    "bilinear",
    tuple(mean / 255 for mean in alexnet.ARCHITECTURE.channel_means),
    (1 / 255,) * 3,
)


def resolve(usual: Preprocessing, overrides: PreprocessingOverrides) -> Preprocessing:
    changes = {key: value for key, value in asdict(overrides).items() if value is not None}
    chosen = replace(usual, **changes)
    if overrides.size is not None and chosen.size not in SIZES:
        raise InputError(f"the size must be from {SIZES[0]} to {SIZES[-1]}", "preprocessing.size")
    if chosen.interpolation not in ("bilinear", "bicubic"):
        raise InputError("interpolation is bilinear or bicubic", "preprocessing.interpolation")
    numbers = (*chosen.mean, *chosen.sd)
    if (len(chosen.mean), len(chosen.sd)) != (3, 3) or not all(map(isfinite, numbers)):
        raise InputError("mean and sd need three numbers each", "preprocessing")
    if min(chosen.sd) <= 0:
        raise InputError("sd must be positive", "preprocessing.sd")
    return chosen
