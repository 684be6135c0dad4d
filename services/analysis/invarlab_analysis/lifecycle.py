"""A worker's main process: it offers its slots, reconciles, collects, answers probes and drains."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil
from celery import Celery
from celery.signals import worker_ready, worker_shutting_down
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.multiprocess import MultiProcessCollector

from invarlab_core.collector import collect_if_due
from invarlab_core.db.database import Database
from invarlab_core.db.schema import Step, StepState, new_id
from invarlab_core.errors import UnavailableError
from invarlab_core.jobs.leases import hand_back
from invarlab_core.jobs.queue import dispatch, job_checks
from invarlab_core.jobs.reconciler import is_due, offer_slots
from invarlab_core.logs import with_cause
from invarlab_core.monitor import Readiness, start_monitor
from invarlab_core.scratch import sweep_scratch
from invarlab_core.settings import Settings
from invarlab_core.startup import begin_service

TIDY_SECONDS = 10
STUCK_LEASES = 10
# For steps that were handed back to notice, and remove their files.
STOP_SECONDS = 5

log = logging.getLogger(__name__)


class Lifecycle:
    def __init__(self, database: Database, app: Celery, settings: Settings) -> None:
        self.id = f"{new_id()[:8]}@{socket.gethostname()}"
        self.readiness = Readiness(job_checks(database, app, settings))
        self._database, self._app, self._settings = database, app, settings
        self._reconciled_at = self._consumed_at = time.monotonic()
        self._round_seconds = min(settings.lease_seconds / 4, 1)
        self._offered = 0

    def is_alive(self) -> bool:
        """False only where a restart would help, so not while a dependency is away."""
        if self.readiness.fault():
            self._reconciled_at = self._consumed_at = time.monotonic()
        still_for = time.monotonic() - min(self._reconciled_at, self._consumed_at)
        return still_for < STUCK_LEASES * self._settings.lease_seconds

    def begin(self, sender: Any, **_: object) -> None:
        # Celery's timer runs in the loop that takes messages from Redis.
        sender.timer.call_repeatedly(self._settings.lease_seconds, self._note_consumer)
        _repeat(self._reconcile, self._round_seconds)
        _repeat(self._tidy, TIDY_SECONDS)
        log.info("Worker %s offers %d slots", self.id, self._settings.worker_slots)

    def drain(self, **_: object) -> None:
        """Celery takes no more messages and waits for the running steps, which this bounds."""
        if not self.readiness.draining:
            self.readiness.draining = True
            threading.Thread(target=self._cut_short, daemon=True).start()

    def leave(self) -> None:
        with suppress(UnavailableError), self._database.write() as session:
            offer_slots(session, self.id, 0)
            hand_back(session, (Step.worker_id == self.id) & (Step.state == StepState.RUNNING))

    def _cut_short(self) -> None:
        log.info("Draining")
        time.sleep(self._settings.drain_seconds)
        self.leave()
        time.sleep(STOP_SECONDS)
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                child.kill()
        os._exit(0)

    def _note_consumer(self) -> None:
        self._consumed_at = time.monotonic()

    def _reconcile(self) -> None:
        slots = 0 if self.readiness.draining else self._settings.worker_slots
        with self._database.write() as session:
            offer_slots(session, self.id, slots)
            is_needed = slots != self._offered or is_due(session, self._round_seconds / 2)
        if is_needed:
            dispatch(self._database, self._app, self._settings)
        self._offered, self._reconciled_at = slots, time.monotonic()

    def _tidy(self) -> None:
        sweep_scratch(self._settings.scratch)
        collect_if_due(self._database, self._settings)


def run_worker() -> None:
    settings = begin_service("analysis", "database_url", "broker_url", "store_url")
    from invarlab_analysis.worker import app, database

    lifecycle = Lifecycle(database, app, settings)
    worker_ready.connect(lifecycle.begin)
    worker_shutting_down.connect(lifecycle.drain)
    metrics = CollectorRegistry()
    MultiProcessCollector(metrics)  # type: ignore[no-untyped-call]
    ProcessCollector(registry=metrics)
    start_monitor(settings.monitor_address, lifecycle.readiness, metrics, lifecycle.is_alive)
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    try:
        app.worker_main(["--quiet", "worker", f"--hostname={lifecycle.id}", *alone])
    finally:
        lifecycle.leave()


def _repeat(chore: Callable[[], None], seconds: float) -> None:
    def forever() -> None:
        while True:
            try:
                chore()
            except UnavailableError as error:
                log.warning("%s", with_cause(error))
            except Exception:
                log.exception("A chore failed, and will be tried again")
            time.sleep(seconds)

    threading.Thread(target=forever, daemon=True).start()
