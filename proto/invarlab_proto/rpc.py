"""What every gRPC server and caller here needs: a token, health, errors and a clean stop."""

import hmac
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from invarlab_core import logs
from invarlab_core.errors import InputError, UnavailableError
from invarlab_core.monitor import Readiness, start_monitor
from invarlab_core.scratch import sweep_scratch
from invarlab_core.settings import Settings
from invarlab_core.startup import begin_service
from invarlab_core.store import check_store
from invarlab_proto.calls import AWAY, Calls, Health, subject_metadata
from invarlab_proto.replicas import least_busy

CHUNK_BYTES = 1 << 20
# Further calls wait for one of them.
CALL_THREADS = 64
RETRY_SECONDS = (0.2, 0.5)

_OPTIONS = [
    ("grpc.max_receive_message_length", 64 << 20),
    # Past the usual 8 KiB, a long exception would reach its caller as an error about headers.
    ("grpc.max_metadata_size", 1 << 20),
    # A fixed window bounds what a slow reader buffers, and a bare stream is faster with it.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 8 * CHUNK_BYTES),
    ("grpc.http2.max_frame_size", 4 * CHUNK_BYTES),
    ("grpc.enable_http_proxy", 0),
    # A second server on the same port would silently take half of the calls.
    ("grpc.so_reuseport", 0),
    # With a retry policy, a stream whose server dies can hang even past its deadline (grpcio 1.86).
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
    # Streams may last hours: pings find a peer that has gone silent long before the deadline.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 30_000),
]

log = logging.getLogger(__name__)


class ServiceUnavailableError(UnavailableError):
    """No replica is ready, or the one that was called is draining or has lost the store."""


class CallFailedError(Exception):
    """The call failed, or its server died. The call itself may be the cause."""


class _Persistence(grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor):
    """Gives every call a deadline, and repeats a unary one whose connection broke.

    Every call is safe to repeat. A stream, or a call to a dead replica, is repeated with its step.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def intercept_unary_unary(self, continuation: Any, details: Any, request: Any) -> Any:
        for pause in (*RETRY_SECONDS, None):
            call = continuation(self._with_deadline(details), request)
            if pause is None or call.code() != grpc.StatusCode.UNAVAILABLE:
                break
            time.sleep(pause)
        return call

    def intercept_unary_stream(self, continuation: Any, details: Any, request: Any) -> Any:
        return continuation(self._with_deadline(details), request)

    def _with_deadline(self, details: Any) -> Any:
        return details._replace(timeout=details.timeout or self._seconds)


def serve(address: str, service: str, register: Callable[[grpc.Server], None]) -> None:
    """Serve until SIGTERM, then let running calls end."""
    settings = begin_service(service.split(".")[1])
    address = settings.listen_address or address
    # The feature service can also run alone, for callers that bring their own images.
    store = settings.store_url
    readiness = Readiness({"store": partial(check_store, store)} if store else {})
    sweep_scratch(settings.scratch)
    calls = Calls(service, readiness)
    server = grpc.server(ThreadPoolExecutor(CALL_THREADS), options=_OPTIONS, interceptors=[calls])
    register(server)
    health_pb2_grpc.add_HealthServicer_to_server(Health(service, readiness, calls), server)
    names = [service, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)
    server.add_insecure_port(address)

    told_to_stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: told_to_stop.set())
    server.start()
    start_monitor(settings.monitor_address, readiness)
    log.info("Serving on %s", address)
    # In turns, since only this thread runs the handler, whichever thread the signal woke.
    while not told_to_stop.wait(0.5):
        pass
    log.info("Draining")
    calls.drain(settings.drain_seconds)
    server.stop(1).wait()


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
        # Details are percent-encoded into a header, which other clients refuse beyond 8 KiB.
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, _shortened(str(error)))
    except UnavailableError as error:
        log.warning("%s", logs.with_cause(error))
        context.abort(AWAY, str(error))


def channel(address: str) -> grpc.Channel:
    return grpc.insecure_channel(address, options=_OPTIONS)


@contextmanager
def calling(
    service: str, address: str, settings: Settings, wait_seconds: float = 60
) -> Iterator[tuple[grpc.Channel, dict[str, Any]]]:
    """A channel to one replica, and the arguments for its calls. Leaving cancels open streams."""
    connection = least_busy(address, channel, min(wait_seconds, settings.outage_seconds))
    if connection is None:
        raise ServiceUnavailableError(f"The {service} is not ready.")
    metadata = (("authorization", _bearer(settings)), subject_metadata())
    with connection:
        try:
            bounded = grpc.intercept_channel(connection, _Persistence(settings.call_seconds))
            yield bounded, {"metadata": metadata}
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
                trailers: Any = error.trailing_metadata()
                field = dict(trailers).get("field-bin", b"").decode()
                raise InputError(error.details() or "", field or None) from error
            kind = ServiceUnavailableError if error.code() == AWAY else CallFailedError
            raise kind(f"The {service} failed: {error.details()}") from error


def _bearer(settings: Settings) -> str:
    return f"Bearer {settings.service_token.get_secret_value()}"


def _shortened(message: str) -> str:
    kept = message.encode()[:2400].decode(errors="ignore")
    return kept if kept == message else f"{kept}..."
