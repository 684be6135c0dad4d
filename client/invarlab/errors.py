"""What the client raises, and the command line reports in one line."""

from collections.abc import Mapping, Sequence


class InvarlabError(Exception):
    """The base of all the others."""

    exit_code = 1

    def __init__(self, message: str, errors: Sequence[Mapping[str, str]] = ()) -> None:
        super().__init__(message)
        self.errors = list(errors)
        """Each has a `field` and a `detail`, where the fault lies in certain fields."""


class SpecError(InvarlabError):
    """A spec, an argument or a file is wrong."""


class AuthenticationError(InvarlabError):
    """The key is missing, unknown or revoked."""


class NotFoundError(InvarlabError):
    """The project has nothing of that id or name."""


class ConflictError(InvarlabError):
    """A job has no results yet, or an upload is still in use."""


class LimitError(InvarlabError):
    """The request would pass one of the server's limits."""


class FailedError(InvarlabError):
    """A step of the job failed."""


class PartialError(InvarlabError):
    """The study has results, but not for all of its networks."""

    exit_code = 3


class CancelledError(InvarlabError):
    """Someone cancelled the job."""

    exit_code = 4


class UnavailableError(InvarlabError):
    """The server, or a part of it, did not answer for as long as the client kept trying."""

    exit_code = 5
