"""A server's account of its calls: their logs, their metrics, its load, and draining them."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client import REGISTRY, CollectorRegistry, Gauge, Histogram

from invarlab_core import logs
from invarlab_core.monitor import Readiness

# "Not the call's fault; try again later." gRPC itself never gives this code.
AWAY = grpc.StatusCode.ABORTED
LOAD_HEADER, SUBJECT_HEADER = "invarlab-load", "invarlab-subject"
LIVENESS = "liveness"
MOST_JOBS_NAMED = 50
# Long enough for a caller that is between two calls to hear that it must go elsewhere.
LINGER_SECONDS = 1

log = logging.getLogger(__name__)


def subject_metadata() -> tuple[str, str]:
    subject = logs.subject.get()
    words = [subject.project, subject.step, *subject.jobs[:MOST_JOBS_NAMED]]
    return SUBJECT_HEADER, ",".join(words)


class Calls(grpc.ServerInterceptor):
    def __init__(
        self, service: str, readiness: Readiness, metrics: CollectorRegistry = REGISTRY
    ) -> None:
        self.running: set[object] = set()
        self._prefix, self._readiness, self._out_of_time = f"/{service}/", readiness, False
        self._seconds = Histogram(
            "invarlab_call_seconds",
            "gRPC calls that ended",
            ["method", "code"],
            buckets=(0.01, 0.1, 1, 10, 60, 600, 3600),
            registry=metrics,
        )
        running = Gauge("invarlab_calls_running", "gRPC calls", registry=metrics)
        running.set_function(lambda: len(self.running))

    def drain(self, seconds: float) -> None:
        """Send new calls elsewhere at once, and those that are still running after `seconds`."""
        self._readiness.draining = True
        deadline = time.monotonic() + seconds
        while self.running and time.monotonic() < deadline:
            time.sleep(0.05)
        self._out_of_time = True
        time.sleep(LINGER_SECONDS)

    def intercept_service(
        self, continuation: Callable[[Any], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        handler, path = continuation(handler_call_details), handler_call_details.method
        if handler is None or not path.startswith(self._prefix):
            return handler
        streaming = (handler.request_streaming, handler.response_streaming)
        arity = "_".join("stream" if each else "unary" for each in streaming)
        wrap = self._stream if handler.response_streaming else self._unary
        wrapped = partial(wrap, path.removeprefix(self._prefix), getattr(handler, arity))
        return handler._replace(**{arity: wrapped})

    def _unary(self, method: str, answer: Any, request: Any, context: Any) -> Any:
        with self._accounting(method, context):
            return answer(request, context)

    def _stream(self, method: str, answer: Any, request: Any, context: Any) -> Iterator[Any]:
        with (
            self._accounting(method, context),
            closing(answer(request, context)) as messages,
        ):
            for message in messages:
                if self._out_of_time:
                    context.abort(AWAY, "It is shutting down.")
                yield message

    @contextmanager
    def _accounting(self, method: str, context: Any) -> Iterator[None]:
        words = dict(context.invocation_metadata()).get(SUBJECT_HEADER, "") + ",,"
        project, step, *jobs = words.split(",")
        # Never reset: each call has a context of its own, in which gRPC logs its exception.
        logs.subject.set(logs.Subject(project, tuple(filter(None, jobs)), step))
        if self._readiness.draining:
            context.abort(AWAY, "It is shutting down.")
        started, code = time.monotonic(), grpc.StatusCode.UNKNOWN
        self.running.add(context)
        try:
            yield
            code = grpc.StatusCode.OK
        except GeneratorExit:
            code = grpc.StatusCode.CANCELLED
            raise
        finally:
            self.running.remove(context)
            outcome, seconds = (context.code() or code).name, time.monotonic() - started
            self._seconds.labels(method, outcome).observe(seconds)
            log.info("%s: %s after %.2f s", method, outcome, seconds)


class Health(health_pb2_grpc.HealthServicer):
    """Readiness, or under the name `liveness` only that it answers. The load comes with either."""

    def __init__(self, service: str, readiness: Readiness, calls: Calls) -> None:
        self._service, self._readiness, self._calls = service, readiness, calls

    def Check(self, request: Any, context: grpc.ServicerContext) -> Any:
        if request.service not in ("", self._service, LIVENESS):
            context.abort(grpc.StatusCode.NOT_FOUND, "There is no such service.")
        context.set_trailing_metadata(((LOAD_HEADER, str(len(self._calls.running))),))
        serving = request.service == LIVENESS or not self._readiness.fault()
        return health_pb2.HealthCheckResponse(status="SERVING" if serving else "NOT_SERVING")

    # Otherwise probes would queue behind long calls, and a busy service would be taken for dead.
    Check.experimental_thread_pool = ThreadPoolExecutor(2)  # type: ignore[attr-defined]
