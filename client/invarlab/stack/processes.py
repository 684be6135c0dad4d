"""Starting and stopping a service's process, with all of its children."""

import atexit
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

STOP_SECONDS = 3


def reserve_port(wanted: int = 0) -> int:
    """A port that the system gives to nobody else while this process lives; 0 takes any.

    A port that is merely free now may go to any connection before its server has started, or
    while it restarts. This socket never listens, so a server can bind beside it; BSD allows that
    only beside the wildcard address. A port that is in use is an OSError.
    """
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("", wanted))
    return int(holder.getsockname()[1])


def start_service(
    name: str, environment: Mapping[str, str], log: Path, inherited: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    with log.open("a") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "invarlab.stack.service", f"invarlab_{name}"],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=inherited,
            process_group=0,
        )


def stop_service(process: subprocess.Popen[bytes]) -> None:
    """At once: job state survives any death, and there is no caller left to finish for."""
    children = []
    with suppress(psutil.NoSuchProcess):
        children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.communicate()
    # The pool's semaphore tracker ignores SIGTERM, and cleans up once the pool has gone.
    for stop in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, stop)
        deadline = time.monotonic() + STOP_SECONDS
        while any(map(_is_alive, children)) and time.monotonic() < deadline:
            time.sleep(0.01)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
