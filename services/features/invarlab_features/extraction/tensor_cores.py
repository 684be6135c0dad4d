"""Whether this machine's tensor cores are used. Importing this needs no Triton."""

import logging
from functools import cache
from importlib import metadata

import torch

from invarlab_features.extraction.steps import Step
from invarlab_features.extraction.tape import Tape

# The A100's and the H100's. On most other cards, TF32 is at most twice as fast as float32.
CAPABILITIES = ((8, 0), (9, 0))
# From float64, by relative norm. Plain TF32 is off by 3e-4.
TOLERANCE = 2e-6

logger = logging.getLogger(__name__)


def library(device: str, precision: str) -> str | None:
    """Triton and its version, if its kernels are to run. It is part of the runtime."""
    return _working_library() if (device, precision) == ("cuda", "float32") else None


def rewritten(tape: Tape) -> list[Step]:
    from invarlab_features.extraction import cuda_steps

    return cuda_steps.rewritten(tape)


@cache
def _working_library() -> str | None:
    if torch.cuda.get_device_capability() not in CAPABILITIES:
        return None
    try:
        from invarlab_features.extraction import cuda_steps

        error, version = cuda_steps.trial_error("cuda"), metadata.version("triton")
    except (torch.OutOfMemoryError, MemoryError):
        raise
    except Exception as failure:  # Triton may be missing, or lack a C compiler or Python's headers.
        logger.warning("Tensor cores are not used, since Triton cannot run: %s", failure)
        return None
    if not error < TOLERANCE:
        logger.warning("Tensor cores are not used, since a convolution is off by %.0e", error)
        return None
    return f"triton {version}"
