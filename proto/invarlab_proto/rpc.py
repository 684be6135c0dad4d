"""What every gRPC server and caller here needs: a token, health, errors and a clean stop."""

import hmac
import logging
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings

CHUNK_BYTES = 1 << 20
DRAIN_SECONDS = 20

_OPTIONS = [
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.enable_http_proxy", 0),
    # A second server on the same port would silently take half of the calls.
    ("grpc.so_reuseport", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
    # Streams last minutes and have no deadline: pings find a peer that has gone silent.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 30_000),
]

log = logging.getLogger(__name__)


class ServiceUnavailableError(Exception):
    """A service is down, or failed in a way that another try may not."""


def serve(address: str, service: str, register: Callable[[grpc.Server], None]) -> None:
    """Serve until SIGTERM, then let running calls end."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    server = grpc.server(ThreadPoolExecutor(64), options=_OPTIONS)
    register(server)
    readiness = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(readiness, server)
    readiness.set(service, health_pb2.HealthCheckResponse.SERVING)
    names = [service, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)
    server.add_insecure_port(address)

    def drain(*_: object) -> None:
        readiness.enter_graceful_shutdown()
        server.stop(DRAIN_SECONDS)

    signal.signal(signal.SIGTERM, drain)
    server.start()
    log.info("Serving on %s", address)
    server.wait_for_termination()


@contextmanager
def answering(context: grpc.ServicerContext, settings: Settings) -> Iterator[None]:
    """Wraps a handler's body: checks the caller's token, and passes users' errors on to it."""
    offered = str(dict(context.invocation_metadata()).get("authorization", ""))
    if not hmac.compare_digest(offered.encode(), _bearer(settings).encode()):
        context.abort(grpc.StatusCode.UNAUTHENTICATED, "The service token is missing or wrong.")
    try:
        yield
    except InputError as error:
        context.set_trailing_metadata((("field-bin", (error.field or "").encode()),))
        # Details are percent-encoded into a header, which a peer may refuse beyond 8 KiB.
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, _shortened(str(error)))


def channel(address: str) -> grpc.Channel:
    return grpc.insecure_channel(address, options=_OPTIONS)


@contextmanager
def calling(
    service: str, address: str, settings: Settings, wait_seconds: float = 60
) -> Iterator[tuple[grpc.Channel, dict[str, Any]]]:
    """A connected channel and the arguments for its calls. Leaving cancels open streams."""
    with channel(address) as connection:
        try:
            probe: Any = health_pb2_grpc.HealthStub(connection)
            probe.Check(health_pb2.HealthCheckRequest(), wait_for_ready=True, timeout=wait_seconds)
            yield connection, {"metadata": (("authorization", _bearer(settings)),)}
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
                trailers: Any = error.trailing_metadata()
                field = dict(trailers).get("field-bin", b"").decode()
                raise InputError(error.details() or "", field or None) from error
            raise ServiceUnavailableError(f"The {service} failed: {error.details()}") from error


def _bearer(settings: Settings) -> str:
    return f"Bearer {settings.service_token.get_secret_value()}"


def _shortened(message: str) -> str:
    limit = 2400
    return message.encode()[:limit].decode(errors="ignore") + "..." * (len(message) > limit)
