"""Making a module into the fastest network that agrees with it."""

import logging
from collections.abc import Iterator

import torch
from torch import nn

from invarlab_core.errors import InputError
from invarlab_features.engine.interface import Runtime
from invarlab_features.extraction import agreement
from invarlab_features.extraction.hooks import HookedNetwork
from invarlab_features.extraction.images import trial_batch
from invarlab_features.extraction.interface import Network
from invarlab_features.extraction.replay import TapeNetwork, verbatim
from invarlab_features.extraction.tape import Tape, UnrecordableError, record
from invarlab_features.zoo.interface import Outline

logger = logging.getLogger(__name__)


def prepare_module(
    module: nn.Module, outline: Outline, runtime: Runtime, batch_size: int
) -> tuple[Network, dict[str, str]]:
    """The network, and why its precision cannot give some layers. The module is used up.

    Every layer is checked, so that the choice does not depend on what a request asks for.
    """
    agreement.check_arithmetic(runtime)
    layers, dtype = outline.layers, getattr(torch, runtime.precision)

    def trial(seeds: list[int], size: int) -> torch.Tensor:
        return trial_batch(seeds, outline.preprocessing, size, runtime.device)

    lost = {}
    module.to(runtime.device)
    with torch.inference_mode():
        single = None
        if runtime.precision == "float16":
            single = agreement.module_samples(module, trial([0], 1), layers)
        expected = agreement.module_samples(module.to(dtype), trial([0], 1).to(dtype), layers)
        if single:
            lost = agreement.lost_in_half(expected, single)
        try:
            tape = record(module, trial([1], batch_size).to(dtype), layers)
        except UnrecordableError as error:
            logger.info("The network runs through hooks, since %s", error)
        else:
            for network in _candidates(tape, runtime):
                fault = _fault(network, trial([0, 2], batch_size), expected, runtime)
                if not fault:
                    return network, lost
                logger.warning("A faster form of the network is not used: %s", fault)
        hooked = HookedNetwork(module, layers, dtype)
        if fault := _fault(hooked, trial([0], 1), expected, runtime):
            raise InputError(f"The network does not repeat its own responses: {fault}.", "name")
    return hooked, lost


def _candidates(tape: Tape, runtime: Runtime) -> Iterator[Network]:
    if runtime.device == "cpu":
        from invarlab_features.extraction.cpu_steps import rewritten

        yield TapeNetwork(tape, rewritten(tape))
    yield TapeNetwork(tape, [verbatim(operation) for operation in tape.operations])


def _fault(
    network: Network, batch: torch.Tensor, expected: agreement.Samples, runtime: Runtime
) -> str | None:
    try:
        actual = agreement.network_samples(network, batch, list(expected))
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        # An operator may refuse the memory format that a rewritten step has left.
        return str(error)
    return agreement.disagreement(actual, expected, runtime.precision)
