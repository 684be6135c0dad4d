"""Starting and stopping a service's process, with all of its children."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

STOP_SECONDS = 3


def free_ports(wanted: Sequence[int]) -> list[int]:
    """Distinct loopback ports; 0 takes any. One that is in use is an OSError."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", p))) for p in wanted]
        return [each.getsockname()[1] for each in sockets]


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
