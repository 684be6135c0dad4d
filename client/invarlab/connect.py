"""Which server a command talks to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from invarlab.client import Client
from invarlab.errors import InvarlabError
from invarlab.stack.attach import embedded_stack
from invarlab.stack.home import Home


@contextmanager
def connect() -> Iterator[Client]:
    """$INVARLAB_URL where it is set, and otherwise the embedded stack."""
    if url := os.environ.get("INVARLAB_URL"):
        if not url.startswith(("http://", "https://")):
            raise InvarlabError(f"INVARLAB_URL must start with http:// or https://, not {url!r}.")
        if not (key := os.environ.get("INVARLAB_API_KEY", "").strip()):
            raise InvarlabError("INVARLAB_URL is set, so INVARLAB_API_KEY must be too.")
        with Client(url, key) as client:
            yield client
    else:
        with (
            embedded_stack(Home.from_environment()) as address,
            Client(address.url, address.api_key) as client,
        ):
            yield client
