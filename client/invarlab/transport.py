"""Requests that are repeated while a server is away, and its refusals as typed errors."""

import time
from collections.abc import Callable
from typing import TypeVar

import httpx

from invarlab import errors

Result = TypeVar("Result")

RETRY_SECONDS = 30.0
PAUSE_SECONDS = 0.5

_BY_STATUS: dict[int, type[errors.InvarlabError]] = {
    401: errors.AuthenticationError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    422: errors.SpecError,
    **dict.fromkeys((413, 429, 507), errors.LimitError),
    **dict.fromkeys((502, 503, 504), errors.UnavailableError),
}


def checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    kind = _BY_STATUS.get(response.status_code, errors.InvarlabError)
    if response.headers.get("content-type") == "application/problem+json":
        response.read()
        problem = response.json()
        raise kind(problem["detail"], problem.get("errors", ()))
    raise kind(f"{response.url} answered {response.status_code} {response.reason_phrase}.")


def persist(
    attempt: Callable[[], Result], url: str, seconds: float, headway: Callable[[], int] = int
) -> Result:
    """Repeat an attempt until it has failed for so many seconds without making headway."""
    deadline, furthest = None, headway()
    while True:
        try:
            return attempt()
        except (httpx.TransportError, errors.UnavailableError) as error:
            if deadline is None or headway() > furthest:
                deadline, furthest = time.monotonic() + seconds, headway()
            if time.monotonic() < deadline:
                time.sleep(PAUSE_SECONDS)
            elif isinstance(error, errors.UnavailableError):
                raise
            else:
                raise errors.UnavailableError(f"Cannot reach {url}: {error}") from error
