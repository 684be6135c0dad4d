"""The Celery worker: one task, which takes a step's id, and the reconciler beside it."""

import logging
import threading
import time

from celery.signals import worker_ready

from invarlab_analysis.execution import run_step
from invarlab_core.db.database import Database
from invarlab_core.jobs.queue import RUN_STEP, celery_app, dispatch
from invarlab_core.settings import Settings

RECONCILE_SECONDS = 1

log = logging.getLogger(__name__)
settings = Settings()
database = Database(settings.database_url)
app = celery_app(settings)
app.conf.imports = [__name__]


def dispatch_due_steps() -> None:
    dispatch(database, app, settings)


@app.task(name=RUN_STEP)
def run_step_task(step_id: str) -> None:
    run_step(step_id, database, settings, dispatch_due_steps)


def _reconcile_forever() -> None:
    while True:
        try:
            dispatch_due_steps()
        except Exception:
            log.exception("The reconciler failed, and will try again")
        time.sleep(RECONCILE_SECONDS)


@worker_ready.connect
def _start_reconciler(**_: object) -> None:
    threading.Thread(target=_reconcile_forever, daemon=True).start()
