"""Runs one step under a lease, and commits its outcome only if the attempt is still this one."""

import logging
import pkgutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import copy_context
from functools import partial
from pathlib import Path

from prometheus_client import Histogram

from invarlab_analysis.step_kinds import STEP_KINDS
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_core import cache, logs
from invarlab_core.db.database import Database
from invarlab_core.db.schema import Artifact, Job, Json, Step
from invarlab_core.errors import InputError, UnavailableError, patiently
from invarlab_core.jobs import leases
from invarlab_core.jobs.graph import add_steps, jobs_of
from invarlab_core.results import encode_tables, save_tables
from invarlab_core.settings import Settings
from invarlab_core.store import Store, check_store

HEARTBEAT_SECONDS = 0.5
RETRY_SECONDS = 1
# Of an attempt that ends in an outage, at most this much was waiting rather than work.
WAITING_SECONDS = 60

log = logging.getLogger(__name__)
attempts = Histogram(
    "invarlab_step_seconds",
    "Attempts at steps",
    ["kind", "outcome"],
    buckets=(1, 10, 60, 600, 3600),
    registry=None,
)


def run_step(
    step_id: str,
    worker_id: str,
    database: Database,
    settings: Settings,
    dispatch: Callable[[], None],
) -> None:
    try:
        with database.write() as session:
            step = leases.claim(session, step_id, settings.lease_seconds, worker_id)
            jobs = jobs_of(session, step_id)
        if step:
            with logs.about(step.project_id, jobs, step.id):
                log.info("%r began attempt %d", step.label, step.attempt)
                started = time.monotonic()
                outcome = _attempt(step, database, settings)
                seconds = time.monotonic() - started
                attempts.labels(step.kind, outcome).observe(seconds)
                log.info("%r %s after %.2f s", step.label, outcome, seconds)
            cache.evict(database, settings)
            dispatch()
    except UnavailableError as error:
        # The reconciler sends the step again, or takes its lease back.
        log.warning("%s", logs.with_cause(error))


def _attempt(step: Step, database: Database, settings: Settings) -> str:
    """How it ended, in a word."""
    lease, started = leases.Lease(step.id, step.attempt), time.monotonic()
    # Work that is done should outlast a restart of the database.
    insist = partial(patiently, seconds=settings.outage_seconds)
    try:
        try:
            run = StepRun(step, database, settings)
            with _heartbeat(run, database), closing(run):
                check_store(settings.store_url)
                outcome = pkgutil.resolve_name(STEP_KINDS[step.kind])(run)
                parts, stored = encode_tables(outcome.tables), _put_artifacts(run, outcome)
                insist(lambda: _commit(run, outcome, parts, stored, database))
        except leases.LeaseLostError:
            raise
        except Exception as error:
            if isinstance(error, InputError | UnavailableError):
                log.warning("%s", logs.with_cause(error))
            else:
                log.exception("%r crashed", step.label)
            lost = min(time.monotonic() - started, WAITING_SECONDS)
            insist(partial(_give_up, lease, error, lost, database, settings))
            return "postponed" if isinstance(error, UnavailableError) else "failed"
    except leases.LeaseLostError:
        log.info("%r was cancelled or taken over", step.label)
        with database.write() as session:
            leases.abandon(session, step.project_id, lease)
        return "abandoned"
    return "succeeded"


def _give_up(
    lease: leases.Lease, error: Exception, lost: float, database: Database, settings: Settings
) -> None:
    with database.write() as session:
        step = leases.held_step(session, lease)
        if isinstance(error, UnavailableError):
            leases.postpone(session, step, str(error), lost, settings.outage_seconds)
        elif isinstance(error, InputError):
            leases.fail(session, step, {"detail": str(error), "field": error.field}, max_attempts=1)
        else:
            cause = {"detail": f"{type(error).__name__}: {error}"}
            leases.fail(session, step, cause, settings.max_attempts, RETRY_SECONDS)


def _put_artifacts(run: StepRun, outcome: Outcome) -> dict[str, tuple[str, int]]:
    """By name, each one's key and size."""
    keys = {name: f"{run.prefix}/{place}" for place, name in enumerate(outcome.artifacts)}
    return {
        name: (key, _put(run.store, key, outcome.artifacts[name])) for name, key in keys.items()
    }


def _put(store: Store, key: str, content: bytes | Path) -> int:
    if isinstance(content, bytes):
        store.put(key, content)
        return len(content)
    with content.open("rb") as file:
        store.put(key, file)
    return content.stat().st_size


def _commit(
    run: StepRun,
    outcome: Outcome,
    parts: list[Json],
    stored: dict[str, tuple[str, int]],
    database: Database,
) -> None:
    with database.write() as session:
        step = leases.held_step(session, run.lease)
        save_tables(session, step, parts)
        session.add_all(
            Artifact(project_id=run.project, step_id=step.id, name=name, store_key=key, size=size)
            for name, (key, size) in stored.items()
        )
        if outcome.next_steps:
            add_steps(session, session.get_one(Job, run.params["job"]), outcome.next_steps)
        leases.succeed(session, step, outcome.result)


@contextmanager
def _heartbeat(run: StepRun, database: Database) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            try:
                with database.autocommit() as session:
                    leases.renew(session, run.lease, run.settings.lease_seconds, run.progress)
            except leases.LeaseLostError:
                run.lost.set()
                return
            except UnavailableError as error:
                log.warning("The lease was not renewed. %s", error)

    threading.Thread(target=copy_context().run, args=[beat], daemon=True).start()
    try:
        yield
    finally:
        ended.set()
