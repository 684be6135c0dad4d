"""What a model family gives the zoo for one name."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path

from torch import nn

from invarlab_core.errors import InputError
from invarlab_features.zoo.checkpoints import State, load_strictly, read_checkpoint, unwrapped
from invarlab_features.zoo.interface import Preprocessing
from invarlab_features.zoo.weight_files import Source


class Architecture(ABC):
    """An architecture, with the trained weights that were named or else its usual ones."""

    family: str
    # Names that build the same network share it. It seeds the random weights.
    structure: str
    # Of the code that builds it.
    version: str
    preprocessing: Preprocessing
    # What results call the weights, and their kind of training.
    weights: str
    training: str
    # None if nobody has published weights.
    source: Source | None = None
    # Whether it is built for one input size.
    fixed_size = False

    @abstractmethod
    def build(self, size: int, classes: int | None) -> nn.Module:
        """With its own initialisation. `classes` is None for the usual number."""

    def build_random(self, size: int, seed: int) -> nn.Module:
        """The zoo has seeded PyTorch's draws, so only other sources need `seed`."""
        return self.build(size, None)

    def build_trained(self, size: int, file: Path, max_bytes: int) -> nn.Module:
        network = self.build(size, None)
        state = read_checkpoint(file, file.name, max_bytes)
        state = unwrapped(state, network.state_dict(keep_vars=True))
        load_strictly(network, self.current_keys(state), file.name)
        return network

    def current_keys(self, state: State) -> State:
        """A checkpoint's tensors under today's names, less those that only training uses."""
        return state

    def classes_in(self, state: State, usual: State) -> int | None:
        """How many classes a checkpoint has, where that may vary. `usual` has only shapes."""
        return None

    def check_size(self, size: int) -> None:  # noqa: B027
        """Refuse an input size that the published weights do not fit."""


def require_weights(name: str, weights: str, choices: Collection[str]) -> None:
    if weights and weights not in choices:
        raise InputError(
            f"{name} has no weights {weights!r}; choose from {', '.join(choices)}, "
            "or give an uploaded checkpoint",
            "weights",
        )
