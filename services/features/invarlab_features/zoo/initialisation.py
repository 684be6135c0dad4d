"""Initialisation schemes for the weights of convolutions and linear maps."""

from collections.abc import Callable, Iterator
from math import prod, sqrt

import torch
from torch import Tensor, nn

from invarlab_core.errors import InputError
from invarlab_features.zoo.interface import Initialisation

# From fan-in and fan-out, counted as torch.nn.init counts them.
VARIANCES: dict[str, Callable[[int, int], float]] = {
    "lecun": lambda fan_in, fan_out: 1 / fan_in,
    "he": lambda fan_in, fan_out: 2 / fan_in,
    "xavier": lambda fan_in, fan_out: 2 / (fan_in + fan_out),
}
_WEIGHTED = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d)


def check_initialisation(wanted: Initialisation) -> None:
    distributions = ["normal"] if wanted.scheme == "default" else ["normal", "uniform"]
    if wanted.scheme not in ("default", *VARIANCES) or wanted.distribution not in distributions:
        raise InputError(
            f"unknown initialisation {wanted.scheme!r} with {wanted.distribution!r}; choose "
            f"default, or one of {', '.join(VARIANCES)} with normal or uniform",
            "initialisation",
        )
    if not 0 < wanted.gain < float("inf"):
        raise InputError("the gain must be a positive number", "initialisation")


@torch.no_grad()
def initialise(network: nn.Module, wanted: Initialisation) -> None:
    """A scheme also zeroes the biases. Norms and embeddings keep the architecture's own values."""
    for weight, bias in dict(_weights_and_biases(network)).items():
        if wanted.scheme != "default":
            window = prod(weight.shape[2:])
            sd = sqrt(VARIANCES[wanted.scheme](weight.shape[1] * window, len(weight) * window))
            if wanted.distribution == "normal":
                weight.normal_(0, sd)
            else:
                weight.uniform_(-sqrt(3) * sd, sqrt(3) * sd)
            if bias is not None:
                bias.zero_()
        if wanted.gain != 1:
            weight.mul_(wanted.gain)


def _weights_and_biases(network: nn.Module) -> Iterator[tuple[Tensor, Tensor | None]]:
    for module in network.modules():
        if isinstance(module, _WEIGHTED):
            yield module.weight, module.bias
        elif isinstance(module, nn.MultiheadAttention) and module.in_proj_weight is not None:
            yield module.in_proj_weight, module.in_proj_bias
