"""Errors whose message is meant for the user."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class InputError(Exception):
    """The user's input is wrong, so trying again cannot help. The message names the cause."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class UnavailableError(Exception):
    """A part of the installation is away. That is no fault of the work, which can wait for it."""


def patiently(action: Callable[[], Result], seconds: float) -> Result:
    """Repeat the action while what it needs is away, for at most that long."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return action()
        except UnavailableError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.5)
