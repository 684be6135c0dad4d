"""A service's readiness, and the private port at which it shows that and its metrics."""

import logging
import math
import socket
import threading
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import REGISTRY, CollectorRegistry, MetricsHandler

from invarlab_core.logs import with_cause

CHECK_SECONDS, RECHECK_SECONDS = 2, 0.2
# A check that hangs has failed.
STALE_SECONDS = 30

log = logging.getLogger(__name__)


class Readiness:
    """Checks each dependency in the background, so that a probe never waits for one."""

    def __init__(self, checks: Mapping[str, Callable[[], object]]) -> None:
        self.draining = False
        self._passed_at = dict.fromkeys(checks, -math.inf)
        for name, check in checks.items():
            threading.Thread(target=self._watch, args=(name, check), daemon=True).start()

    def missing(self) -> list[str]:
        oldest = time.monotonic() - STALE_SECONDS
        return [name for name, passed_at in self._passed_at.items() if passed_at < oldest]

    def fault(self) -> str | None:
        """Why the service is not ready."""
        if self.draining:
            return "Draining."
        return f"Waiting for: {', '.join(missing)}." if (missing := self.missing()) else None

    def _watch(self, name: str, check: Callable[[], object]) -> None:
        failing = False
        while True:
            try:
                check()
            except Exception as error:
                if not failing:
                    log.warning("Waiting for %s: %s", name, with_cause(error))
                self._passed_at[name], failing = -math.inf, True
            else:
                if failing:
                    log.info("No longer waiting for %s", name)
                self._passed_at[name], failing = time.monotonic(), False
            time.sleep(RECHECK_SECONDS if failing else CHECK_SECONDS)


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.strip().rpartition(":")
    if not (host and port.isdecimal()):
        raise ValueError(f"{address!r} is not an address like 127.0.0.1:8000")
    return host.strip("[]"), int(port)


def start_monitor(
    address: str,
    readiness: Readiness,
    metrics: CollectorRegistry = REGISTRY,
    is_alive: Callable[[], bool] = lambda: True,
) -> None:
    """Serve /healthz, /readyz and /metrics, unless the address is empty."""
    if not address:
        return
    faults = {"/healthz": lambda: None if is_alive() else "Stuck.", "/readyz": readiness.fault}

    class Handler(MetricsHandler):
        registry = metrics

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path in faults:
                fault = faults[path]()
                self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if fault else HTTPStatus.OK)
                self.end_headers()
                self.wfile.write(f"{fault or 'OK'}\n".encode())
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if address.startswith("[") else socket.AF_INET

        def handle_error(self, *_: Any) -> None:
            log.warning("A probe or scrape was not answered", exc_info=True)

    server = Server(host_and_port(address), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
