"""Making a module into the fastest network that agrees with it."""

import gc
import logging
import weakref
from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from invarlab_core.errors import InputError
from invarlab_features.engine import Engine, Runtime
from invarlab_features.extraction import agreement, cpu_steps
from invarlab_features.extraction.hooks import HookedNetwork
from invarlab_features.extraction.images import trial_batch
from invarlab_features.extraction.interface import Network
from invarlab_features.extraction.replay import TapeNetwork
from invarlab_features.extraction.runtimes import is_out_of_memory
from invarlab_features.extraction.steps import Step, step_for
from invarlab_features.extraction.tape import Tape, UnrecordableError, record
from invarlab_features.zoo.interface import Outline

logger = logging.getLogger(__name__)


def prepare_module(
    load: Callable[[], nn.Module],
    outline: Outline,
    runtime: Runtime,
    batch_size: int,
    engine: Engine,
) -> tuple[Network, dict[str, str]]:
    """The network, and why its precision cannot give some layers.

    Every layer is checked, so that the choice does not depend on what a request asks for. Each
    form gets a new module and lets go of it, so that the weights are never held twice.
    """
    agreement.check_arithmetic(runtime)
    layers, dtype = outline.layers, getattr(torch, runtime.precision)
    trial = partial(trial_batch, preprocessing=outline.preprocessing, device=runtime.device)
    module, one, single = load().to(runtime.device), trial([0], batch_size=1), None
    if runtime.precision == "float16":
        single = agreement.module_samples(module, one, layers)
    expected = agreement.module_samples(module.to(dtype), one.to(dtype), layers)
    lost = agreement.lost_in_half(expected, single) if single else {}

    forms: list[Callable[[Tape], list[Step]]] = [_verbatim]
    if runtime.device == "cpu":
        forms.insert(0, partial(cpu_steps.rewritten, engine.pool, engine.workers))
    for make_steps in forms:
        try:
            tape = record(module, trial([1], batch_size=batch_size).to(dtype), layers)
        except UnrecordableError as error:
            logger.info("The network runs through hooks, since %s", error)
            break
        parts = weakref.WeakSet(module.modules())
        del module
        # A collection takes as long as a small network's survey, so only if there is a cycle.
        if parts:
            gc.collect()
        network = TapeNetwork(tape, make_steps(tape))
        fault = _fault(network, trial([0, 2], batch_size=batch_size), expected, runtime)
        if not fault:
            return network, lost
        logger.warning("A faster form of the network is not used: %s", fault)
        del network, tape
        module = load().to(runtime.device, dtype)

    hooked = HookedNetwork(module, layers, dtype)
    if fault := _fault(hooked, one, expected, runtime):
        raise InputError(f"The network does not repeat its own responses: {fault}.", "name")
    return hooked, lost


def _verbatim(tape: Tape) -> list[Step]:
    return [step_for({}, operation) for operation in tape.operations]


def _fault(
    network: Network, batch: torch.Tensor, expected: agreement.Samples, runtime: Runtime
) -> str | None:
    """With a pause at every layer, and then with none before the last, where steps are merged."""
    try:
        for layers in (list(expected), list(expected)[-1:]):
            actual = agreement.network_samples(network, batch, layers)
            if fault := agreement.disagreement(actual, expected, runtime.precision):
                return fault
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        # An operator may refuse the memory format that a rewritten step has left.
        return str(error)
    return None
