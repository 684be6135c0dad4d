"""The installation's metrics, and the account of each request. No label names a project."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Histogram, Info, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from invarlab_core import cache, logs
from invarlab_core.db.database import now
from invarlab_core.db.schema import UNFINISHED, Job, JobState, Step, StepState, StoredUpload
from invarlab_core.errors import UnavailableError
from invarlab_core.jobs.reconciler import offered_slots
from invarlab_core.jobs.shares import count_ready
from invarlab_gateway.context import Installation

log = logging.getLogger(__name__)


class Metrics(Collector):
    def __init__(self, installation: Installation, version: str) -> None:
        self._installation = installation
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        Info("invarlab_build", "The release", registry=self.registry).info({"version": version})
        self.requests = Histogram(
            "invarlab_request_seconds",
            "REST requests, until the answer began",
            ["method", "route", "status"],
            buckets=(0.01, 0.05, 0.25, 1, 10, 60),
            registry=self.registry,
        )

    def collect(self) -> list[Metric]:
        # Missing rather than zero, which would scale the workers down.
        with suppress(UnavailableError), self._installation.database.read() as session:
            return list(self._gauges(session))
        return []

    def _gauges(self, session: Session) -> Iterator[Metric]:
        by_state = select(Step.state, func.count()).where(Step.state.in_(UNFINISHED))
        counts = dict.fromkeys(map(str, UNFINISHED), 0)
        counts.update((state, n) for state, n in session.execute(by_state.group_by(Step.state)))
        ready = count_ready(session, now(session), self._installation.settings.steps_per_job)
        counts |= {"ready": ready, "waiting": max(counts[StepState.WAITING] - ready, 0)}
        steps = GaugeMetricFamily("invarlab_steps", "Unfinished steps", labels=["state"])
        for state, count in counts.items():
            steps.add_metric([state], count)
        yield steps

        wanted = ready + counts[StepState.QUEUED] + counts[StepState.RUNNING]
        jobs = session.scalar(select(func.count()).where(Job.state == JobState.RUNNING))
        slots = sum(offered_slots(session, self._installation.settings))
        uploaded = session.scalar(select(func.sum(StoredUpload.size)))
        for name, meaning, value in (
            ("slots_wanted", "Steps that are ready, queued or running", wanted),
            ("slots", "Slots that the workers offer", slots),
            ("jobs_running", "Jobs that have not ended", jobs),
            ("cache_bytes", "Cached stimuli and responses", cache.total_bytes(session)),
            ("upload_bytes", "Stored uploads", uploaded),
        ):
            yield GaugeMetricFamily(f"invarlab_{name}", meaning, float(value or 0))


class Accounting:
    """Counts every request, and logs those that change something or meet a fault of ours."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, answered = time.monotonic(), False

        async def sending(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                location = dict(message.get("headers", ())).get(b"location", b"").decode()
                self._account(scope, message["status"], location, time.monotonic() - started)
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception:
            if scope["type"] == "http" and not answered:
                self._account(scope, 500, "", time.monotonic() - started)
            raise

    def _account(self, scope: Scope, status: int, location: str, seconds: float) -> None:
        # Only a route's own names become labels: a stranger could invent others without end.
        route, method = getattr(scope.get("route"), "path", ""), scope["method"]
        known = method in ("GET", "POST", "DELETE")
        self._metrics.requests.labels(method if known else "other", route, status).observe(seconds)
        caller = scope.get("state", {}).get("caller")
        if caller and (method != "GET" or status >= 500):
            created = location.rpartition("/")[2] if status == 202 else None
            job = created or scope.get("path_params", {}).get("job_id")
            with logs.about(caller.project, [job] if job else []):
                log.info("%s %s: %d after %.2f s", method, scope["path"], status, seconds)
