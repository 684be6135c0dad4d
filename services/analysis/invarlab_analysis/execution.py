"""Runs one step under a lease, and commits its outcome only if the attempt is still this one."""

import logging
import pkgutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from invarlab_analysis.step_kinds import STEP_KINDS
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_core import cache
from invarlab_core.db.database import Database
from invarlab_core.db.schema import Artifact, Job, Json
from invarlab_core.errors import InputError
from invarlab_core.jobs import leases
from invarlab_core.jobs.graph import add_steps
from invarlab_core.results import save_table
from invarlab_core.settings import Settings

HEARTBEAT_SECONDS = 0.5

log = logging.getLogger(__name__)


def run_step(
    step_id: str, database: Database, settings: Settings, dispatch: Callable[[], None]
) -> None:
    with database.write() as session:
        step = leases.claim(session, step_id, settings.lease_seconds)
    if step is None:
        return
    run, started = StepRun(step, database, settings), time.monotonic()
    try:
        with _heartbeat(run, database), closing(run):
            dispatch()
            _commit(run, pkgutil.resolve_name(STEP_KINDS[step.kind])(run), database)
        log.info("%r took %.2f s", step.label, time.monotonic() - started)
    except leases.LeaseLostError:
        log.info("%r was cancelled or taken over", step.label)
        run.store.delete_below(run.prefix)
    except InputError as error:
        _fail(run, database, {"detail": str(error), "field": error.field}, max_attempts=1)
    except Exception as error:
        log.exception("%r failed", step.label)
        _fail(run, database, {"detail": f"{type(error).__name__}: {error}"}, settings.max_attempts)
    cache.evict(database, settings)
    dispatch()


def _commit(run: StepRun, outcome: Outcome, database: Database) -> None:
    keys = {name: f"{run.prefix}/{place}" for place, name in enumerate(outcome.artifacts)}
    sizes = {name: _put(run, keys[name], content) for name, content in outcome.artifacts.items()}
    with database.write() as session:
        step = leases.held_step(session, run.lease)
        for name, table in outcome.tables.items():
            save_table(session, step, name, table)
        session.add_all(
            Artifact(
                project_id=run.project,
                step_id=step.id,
                name=name,
                store_key=keys[name],
                size=size,
            )
            for name, size in sizes.items()
        )
        if outcome.next_steps:
            add_steps(session, session.get_one(Job, run.params["job"]), outcome.next_steps)
        leases.succeed(session, step, outcome.result)


def _put(run: StepRun, key: str, content: bytes | Path) -> int:
    if isinstance(content, bytes):
        run.store.put(key, content)
        return len(content)
    with content.open("rb") as file:
        run.store.put(key, file)
    return content.stat().st_size


def _fail(run: StepRun, database: Database, error: Json, max_attempts: int) -> None:
    with suppress(leases.LeaseLostError), database.write() as session:
        leases.fail(session, leases.held_step(session, run.lease), error, max_attempts)


@contextmanager
def _heartbeat(run: StepRun, database: Database) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            try:
                with database.write() as session:
                    leases.renew(session, run.lease, run.settings.lease_seconds, run.progress)
            except leases.LeaseLostError:
                run.lost.set()
                return
            except SQLAlchemyError as error:
                log.warning("The lease was not renewed: %s", error)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
