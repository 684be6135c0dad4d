"""One choice of a PyTorch architecture and its weights: outlining, identifying and loading it."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path

import torch
from torch import nn

from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_features.libraries import imported
from invarlab_features.zoo.checkpoints import (
    State,
    load_strictly,
    read_checkpoint,
    some,
    unwrapped,
)
from invarlab_features.zoo.drawing import Draws
from invarlab_features.zoo.families import find_architecture
from invarlab_features.zoo.initialisation import check_initialisation, initialise
from invarlab_features.zoo.interface import (
    Identity,
    Initialisation,
    Layer,
    ModelChoice,
    Preprocessing,
    Upload,
)
from invarlab_features.zoo.preprocessing import resolve
from invarlab_features.zoo.tracing import trace
from invarlab_features.zoo.weight_files import Source, WeightFiles, require_size, sha256_of

# Raise it when a seed gives other weights.
DRAWING_VERSION = 1


class TorchModel:
    def __init__(
        self, choice: ModelChoice, upload: Upload | None, files: WeightFiles, threads: int
    ) -> None:
        # PyTorch would otherwise import it in the middle of a build.
        imported("torch._dynamo")
        self._choice = choice
        self._files = files
        self._upload = upload
        self._threads = threads
        named = "" if upload or choice.weights == "random" else choice.weights
        self._architecture = architecture = find_architecture(choice.name, named)
        self.family = architecture.family
        self._preprocessing = resolve(architecture.preprocessing, choice.preprocessing)
        self._size = self._preprocessing.size
        self._label = f"the checkpoint {choice.checkpoint[:12]} of {choice.name}"
        if architecture.weights == "none" and choice.weights not in ("", "none"):
            raise InputError(f"{choice.name} has no weights; leave `weights` out", "weights")
        self._random = (choice.weights or architecture.weights) == "random"
        self._trained = not (self._random or upload or architecture.weights == "none")
        if self._trained:
            architecture.check_size(self._size)
        check_initialisation(choice.initialisation)
        if choice.initialisation != Initialisation() and not self._random:
            raise InputError("initialisation needs `weights: random`", "initialisation")
        self._code = (architecture.structure, architecture.version)
        self.layers_key: Hashable = (self._code, self._size, choice.checkpoint)

    def preprocessing(self, size: int) -> Preprocessing:
        return self._preprocessing

    def trace(self) -> tuple[tuple[Layer, ...], int]:
        """The layers, and the input size."""
        state, classes = self._checkpoint()
        # Shapes alone are enough, unless a constructor or a forward pass needs values.
        for built_on in ("meta", "cpu"):
            try:
                network = self._unfilled(classes, built_on).to("meta")
                if state:
                    load_strictly(network, state, self._label)
                return trace(network, self._size, "meta"), self._size
            except InputError:
                raise
            except Exception:
                continue
        with self._refusing():
            network = self._unfilled(classes, "cpu")
            self._require_room(network)
            # Their memory holds anything, and denormal numbers are slow.
            for parameter in network.parameters():
                parameter.detach().zero_()
            if state:
                load_strictly(network, state, self._label)
            return trace(network, self._size, "cpu"), self._size

    def identify(self) -> Identity:
        architecture = self._architecture
        code = self._code
        size = self._size if architecture.fixed_size else None
        if self._upload:
            return Identity(content_key(code, size, self._choice.checkpoint), "checkpoint", "own")
        if self._random:
            recipe = self._choice.initialisation
            draw = (self._choice.seed, *astuple(recipe)[:2], float(recipe.gain))
            versions = (DRAWING_VERSION, torch.__version__)
            return Identity(content_key(code, size, draw, versions), "random", "random")
        contents = sha256_of(self.weights_file()) if self._trained else None
        key = content_key(code, size, contents)
        return Identity(key, architecture.weights, architecture.training)

    def load(self) -> nn.Module:
        architecture = self._architecture
        file = self.weights_file() if self._trained else None
        state, classes = self._checkpoint()
        seed = self._choice.seed if self._random else None
        draws = Draws(seed, architecture.structure, self._threads)
        with self._refusing(), draws:
            if file:
                network = architecture.build_trained(self._size, file, self._files.max_bytes)
            elif state:
                network = architecture.build(self._size, classes)
                load_strictly(network, state, self._label)
            else:
                network = architecture.build_random(self._size, self._choice.seed)
                initialise(network, self._choice.initialisation)
        self._require_room(network)
        draws.finish()
        if not self._random:
            _require_usable(network, draws, self._label if state else self._choice.name)
        return network.eval().requires_grad_(False)

    def weights_file(self) -> Path:
        return self._files.get(self.source())

    def source(self) -> Source:
        if self._architecture.source is None:
            raise InputError(
                f"{self._choice.name} has no trained weights; give `weights: random` or a "
                "checkpoint",
                "weights",
            )
        return self._architecture.source

    def _checkpoint(self) -> tuple[State | None, int | None]:
        """The upload's tensors under the network's names, and its number of classes."""
        if not self._upload:
            return None, None
        state = read_checkpoint(self._upload(), self._label, self._files.max_bytes)
        with self._refusing():
            usual = self._unfilled(None, "cpu").state_dict(keep_vars=True)
        state = self._architecture.current_keys(unwrapped(state, usual))
        return state, self._architecture.classes_in(state, usual)

    def _unfilled(self, classes: int | None, device: str) -> nn.Module:
        with Draws(None, ""), torch.device(device):
            return self._architecture.build(self._size, classes).eval()

    def _require_room(self, network: nn.Module) -> None:
        n_bytes = sum(parameter.nbytes for parameter in network.parameters())
        require_size(self._choice.name, n_bytes, self._files.max_bytes)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """Libraries reject a size with all kinds of exception."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            usual = self._architecture.preprocessing.size
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            if self._size == usual:
                raise InputError(f"{self._choice.name} cannot be run: {cause}", "name") from error
            raise InputError(
                f"{self._choice.name} cannot take size {self._size}; its own is {usual} ({cause})",
                "preprocessing.size",
            ) from error


def _require_usable(network: nn.Module, draws: Draws, label: str) -> None:
    parameters = dict(network.named_parameters())
    if unfilled := [name for name, values in parameters.items() if values in draws.never_loaded]:
        raise InputError(f"the weights of {label} lack {some(unfilled)}", "weights")
    tensors = [*parameters.items(), *network.named_buffers()]
    if broken := [name for name, values in tensors if values.detach().sum().isnan()]:
        raise InputError(f"{label} has NaN in {some(broken)}", "weights")
