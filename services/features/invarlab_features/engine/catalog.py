"""The models on offer, and the checks that a request names things that exist."""

from collections.abc import Collection

import numpy as np

from invarlab_core.errors import InputError
from invarlab_features.engine import alexnet
from invarlab_features.engine.architecture import Architecture
from invarlab_features.engine.interface import Floats, Indices, Model, Readout, Selection

ARCHITECTURES = {architecture.name: architecture for architecture in [alexnet.ARCHITECTURE]}


def require_choice(field: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"unknown {field} {value!r}; choose from {', '.join(choices)}", field)


def find_architecture(name: str) -> Architecture:
    require_choice("model", name, ARCHITECTURES)
    return ARCHITECTURES[name]


def load_weights(model: Model) -> dict[str, Floats]:
    architecture = find_architecture(model.name)
    require_choice("weights", model.weights, ["random"])
    return architecture.random_weights(model.seed)


def select(architecture: Architecture, readout: Readout) -> Selection:
    """Check a read-out. The kernels trust the indices that come out of here."""
    names = [stage.name for stage in architecture.stages]
    require_choice("layer", readout.layer, names)
    stage = names.index(readout.layer)
    return Selection(stage, checked_units(readout, architecture.stages[stage].layer.n_units))


def checked_units(readout: Readout, n_units: int) -> Indices:
    units = np.arange(n_units) if readout.units is None else np.array(readout.units)
    if units.ndim != 1 or (units.size and units.dtype.kind not in "iu"):
        raise InputError(
            f"units of {readout.layer} must be a list of integers, "
            f"not {units.dtype} of shape {units.shape}",
            "units",
        )
    outside = units[(units < 0) | (units >= n_units)]
    if outside.size:
        raise InputError(
            f"{readout.layer} has no unit {outside[0]}; choose from 0 to {n_units - 1}", "units"
        )
    return units.astype(np.int64)
