"""The process that owns a home folder: it runs the four services until their last user leaves."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from invarlab.stack.attach import Address, chosen_settings
from invarlab.stack.environment import embedded_environment
from invarlab.stack.home import Home, try_lock
from invarlab.stack.processes import start_service, stop_service

POLL_SECONDS = 0.05
# Within so many seconds, so that a stack that is up for months does not run out of them.
MAX_RESTARTS, RESTART_SECONDS = 5, 600
LOG_BYTES = 50 << 20


def supervise(home: Home, port: int, owner_lock: int) -> None:
    services: dict[str, subprocess.Popen[bytes]] = {}
    restarts = defaultdict[str, list[float]](list)

    def start(name: str) -> None:
        if (log := home.log(name)).exists() and log.stat().st_size > LOG_BYTES:
            log.replace(log.with_suffix(".old"))
        # Each service holds the lock too, so no second stack starts while one of them lives.
        services[name] = start_service(name, environment, log, [owner_lock])

    def stop_all() -> None:
        home.address_file.unlink(missing_ok=True)
        # The worker first, or it would count the end of the others as a failure of its steps.
        for process in reversed(services.values()):
            stop_service(process)
        shutil.rmtree(home.runtime)

    shutil.rmtree(home.runtime, ignore_errors=True)
    home.runtime.mkdir(mode=0o700)
    with home.users_lock.open("a") as users, ExitStack() as stack:
        stack.callback(stop_all)
        environment = embedded_environment(home, port)
        url, ready = f"http://{environment['INVARLAB_GATEWAY_ADDRESS']}", False
        start("features")
        start("renderer")
        _prepare_databases(environment)
        start("gateway")
        start("analysis")
        probe = stack.enter_context(httpx.Client(base_url=url, trust_env=False, verify=False))
        while not try_lock(users, fcntl.LOCK_EX):
            for name, process in services.items():
                if process.poll() is not None:
                    restarts[name].append(stopped := time.monotonic())
                    lately = sum(stopped - each < RESTART_SECONDS for each in restarts[name])
                    if not ready or lately > MAX_RESTARTS:
                        sys.exit(f"The {name} service stopped: {home.last_words(name)}")
                    stop_service(process)
                    start(name)
            if not ready and (ready := _answers(probe)):
                published = stack.enter_context(home.address_file.open("w"))
                address = Address(url, environment["INVARLAB_API_KEY"], chosen_settings())
                json.dump(vars(address), published)
                published.flush()
                fcntl.flock(published, fcntl.LOCK_EX)
            time.sleep(POLL_SECONDS)


def _prepare_databases(environment: dict[str, str]) -> None:
    # Imported only now, while the slowest services are already starting.
    from invarlab_core.db.database import Database
    from invarlab_core.jobs.leases import release_all
    from invarlab_core.jobs.queue import create_serverless_broker

    database = Database(environment["INVARLAB_DATABASE_URL"])
    database.migrate()
    with database.write() as session:
        release_all(session)
    database.close()
    create_serverless_broker(environment["INVARLAB_BROKER_URL"])


def _answers(probe: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return probe.get("/readyz").is_success
    return False


def main(arguments: Sequence[str]) -> None:
    path, port, owner_lock = arguments
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("The stack was told to stop."))
    # Results and uploads are their owner's alone, wherever the home folder is.
    os.umask(0o077)
    supervise(Home(Path(path)), int(port), int(owner_lock))


if __name__ == "__main__":
    main(sys.argv[1:])
