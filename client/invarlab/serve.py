"""`invarlab serve`: keep the embedded stack up."""

import time
from contextlib import suppress

from invarlab.commands.output import Output
from invarlab.errors import InvarlabError
from invarlab.stack.attach import embedded_stack, published_address
from invarlab.stack.home import Home, stack_key


def serve_forever(port: int, output: Output) -> None:
    home, key = Home.from_environment(), stack_key()
    with suppress(KeyboardInterrupt), embedded_stack(home, port) as address:
        other_port = port and not address.url.endswith(f":{port}")
        if other_port or key not in ("", address.api_key):
            raise InvarlabError(
                f"A stack with another port or key already runs in {home.path}, at {address.url}. "
                "Let it end, or set INVARLAB_HOME to another folder."
            )
        output.give(
            {"url": address.url, "key_file": None if key else str(home.key_file)},
            f"invarlab is ready at {address.url} (web pages there, and API docs at /docs)\n"
            f"The API key is in {'$INVARLAB_API_KEY' if key else home.key_file}",
        )
        while published_address(home):
            time.sleep(0.5)
        raise InvarlabError(f"The stack stopped. {home.last_words('stack')}")
