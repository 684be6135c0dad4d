"""Which server a command talks to."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from invarlab.client import Client
from invarlab.errors import InvarlabError
from invarlab.stack.attach import embedded_stack
from invarlab.stack.home import Home, chosen_key, stack_key


@contextmanager
def connect() -> Iterator[Client]:
    """$INVARLAB_URL where it is set, and otherwise the embedded stack."""
    key = chosen_key()
    if url := os.environ.get("INVARLAB_URL", "").strip():
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/\S*)?", url):
            raise InvarlabError(f"INVARLAB_URL must be like http://host:8000, not {url!r}.")
        if not key:
            raise InvarlabError("INVARLAB_URL is set, so INVARLAB_API_KEY must be too.")
        with Client(url, key) as client:
            yield client
    else:
        key_of_project = "" if stack_key() else key
        with (
            embedded_stack(Home.from_environment()) as address,
            Client(address.url, key_of_project or address.api_key) as client,
        ):
            yield client
