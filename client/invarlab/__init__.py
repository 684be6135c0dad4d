"""The invarlab client, command line and embedded stack. Start with `invarlab.connect()`."""

from importlib import import_module
from typing import TYPE_CHECKING

from invarlab.errors import (
    AuthenticationError,
    CancelledError,
    ConflictError,
    FailedError,
    InvarlabError,
    LimitError,
    NotFoundError,
    PartialError,
    SpecError,
    UnavailableError,
)

if TYPE_CHECKING:
    from invarlab.jobs import Job, JobWithResults
    from invarlab.lab import Lab, connect
    from invarlab.study import Study

__all__ = [
    "AuthenticationError",
    "CancelledError",
    "ConflictError",
    "FailedError",
    "InvarlabError",
    "Job",
    "JobWithResults",
    "Lab",
    "LimitError",
    "NotFoundError",
    "PartialError",
    "SpecError",
    "Study",
    "UnavailableError",
    "connect",
]

# Imported on first use, so that `invarlab --help` is instant.
_MODULES = {
    "connect": "lab",
    "Lab": "lab",
    "Job": "jobs",
    "JobWithResults": "jobs",
    "Study": "study",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'invarlab' has no attribute {name!r}")
        return getattr(import_module(f"invarlab.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
