"""Errors whose message is meant for the user."""


class InputError(Exception):
    """The user's input is wrong, so trying again cannot help. The message names the cause."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field
