"""Which server the client talks to."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from invarlab.client import Client
from invarlab.errors import AuthenticationError, SpecError
from invarlab.stack.attach import embedded_stack, published_address
from invarlab.stack.home import Home, chosen_key, stack_key
from invarlab.transport import RETRY_SECONDS


def chosen_url() -> str:
    return os.environ.get("INVARLAB_URL", "").strip()


@contextmanager
def connection(
    url: str | None = None,
    api_key: str | None = None,
    retry_seconds: float = RETRY_SECONDS,
    progress: bool = True,
) -> Iterator[Client]:
    """To `url`, or $INVARLAB_URL where that is set, and otherwise to the embedded stack."""
    key = chosen_key() if api_key is None else api_key.strip()
    if not (key.isascii() and key.isprintable()):
        raise AuthenticationError("The key must be plain ASCII; are there curly quotes in it?")
    name = "The URL" if url else "INVARLAB_URL"
    if url := url or chosen_url():
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/\S*)?", url):
            raise SpecError(f"{name} must be like http://host:8000, not {url!r}.")
        if not key:
            raise AuthenticationError(f"{name} is set, so INVARLAB_API_KEY must be too.")
        with Client(url, key, retry_seconds) as client:
            yield client
    else:
        key_of_project = "" if key == stack_key() else key
        if not published_address(home := Home.from_environment()) and progress:
            print(f"Starting invarlab in {home.path}", file=sys.stderr)
        with (
            embedded_stack(home) as address,
            Client(address.url, key_of_project or address.api_key, retry_seconds) as client,
        ):
            yield client
