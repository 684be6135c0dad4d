"""A user's side of the stack: start it or join it, and see it out if no one else remains."""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from invarlab.errors import InvarlabError
from invarlab.stack.home import Home, is_free, try_lock
from invarlab_core.settings import Settings

POLL_SECONDS = 0.02
START_SECONDS = 180


@dataclass(frozen=True)
class Address:
    url: str
    api_key: str
    settings: dict[str, str]
    """Those that were set when the stack started."""


def chosen_settings() -> dict[str, str]:
    names = (f"INVARLAB_{name.upper()}" for name in Settings.model_fields if name != "api_key")
    return {name: os.environ[name] for name in names if os.environ.get(name)}


@contextmanager
def embedded_stack(home: Home, port: int = 0) -> Iterator[Address]:
    """The address of the home folder's stack. Port 0 takes any that is free."""
    supervisor: subprocess.Popen[bytes] | None = None
    try:
        with home.users_lock.open("a") as membership:
            # This waits while a stack is going down.
            fcntl.flock(membership, fcntl.LOCK_SH)
            deadline = time.monotonic() + START_SECONDS
            while time.monotonic() < deadline:
                if supervisor is None:
                    with home.owner_lock.open("a") as ownership:
                        if try_lock(ownership, fcntl.LOCK_EX):
                            supervisor = _start_supervisor(home, port, ownership)
                elif supervisor.poll() is not None:
                    cause, logs = home.last_words("stack"), home.log("stack").parent
                    raise InvarlabError(f"The stack did not start. {cause} (See {logs}.)")
                if address := published_address(home):
                    break
                time.sleep(POLL_SECONDS)
            else:
                raise InvarlabError(
                    f"The stack did not start in time; see {home.log('stack').parent}"
                )
            if unheeded := dict(chosen_settings().items() - address.settings.items()):
                names = ", ".join(sorted(unheeded))
                print(f"The stack was already up, so it ignores your {names}.", file=sys.stderr)
            yield address
    finally:
        while not (is_free(home.owner_lock, fcntl.LOCK_SH) or _has_users(home)):
            time.sleep(POLL_SECONDS)
        if supervisor and not _has_users(home):
            with suppress(subprocess.TimeoutExpired):
                supervisor.wait(1)


def _start_supervisor(home: Home, port: int, ownership: IO[str]) -> subprocess.Popen[bytes]:
    home.address_file.unlink(missing_ok=True)
    lock = ownership.fileno()
    with home.log("stack").open("w") as log:
        return subprocess.Popen(
            # -P: a file in the working folder must not stand in for a library.
            [
                sys.executable,
                "-P",
                "-m",
                "invarlab.stack.supervisor",
                home.path,
                str(port),
                str(lock),
            ],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            # Ctrl-C in this terminal must not reach a stack that others may be using.
            start_new_session=True,
        )


def published_address(home: Home) -> Address | None:
    """The supervisor writes it once every service answers, and keeps it locked while it lives."""
    with suppress(FileNotFoundError), home.address_file.open() as file:
        if not try_lock(file, fcntl.LOCK_SH):
            return Address(**json.load(file))
    return None


def _has_users(home: Home) -> bool:
    """Whether the lock is held, and shared: the supervisor holds it alone while it stops."""
    return not is_free(home.users_lock, fcntl.LOCK_EX) and is_free(home.users_lock, fcntl.LOCK_SH)
