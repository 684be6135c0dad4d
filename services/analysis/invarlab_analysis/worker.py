"""The Celery application of a worker: one task, which takes a step's id."""

import gc
import pkgutil
import threading
import time
from typing import Any

from celery.signals import setup_logging, worker_process_init

from invarlab_analysis.execution import run_step
from invarlab_analysis.step_kinds import STEP_KINDS
from invarlab_core.db.database import Database
from invarlab_core.jobs.queue import RUN_STEP, celery_app, dispatch
from invarlab_core.logs import log_as_json
from invarlab_core.settings import Settings

# One at a time and first, so that a step that comes meanwhile waits for only one of them.
_LIBRARIES = (
    "grpc",
    "numpy",
    "pandas",
    "scipy.special",
    "scipy.stats",
    "matplotlib.figure",
    "numba",
)
# Two threads that import one library can each get it half loaded.
_slot = threading.Lock()

settings = Settings()
database = Database(settings.database_url, settings.lease_seconds)
app = celery_app(settings)
app.conf.imports = [__name__]


def dispatch_due_steps() -> None:
    dispatch(database, app, settings)


@app.task(name=RUN_STEP, bind=True)
def run_step_task(task: Any, step_id: str) -> None:
    with _slot:
        run_step(step_id, task.request.hostname, database, settings, dispatch_due_steps)


@worker_process_init.connect
def _import_while_idle(**_: object) -> None:
    """Steps go to the slots in turn, so a first study would wait for the imports of each."""

    def import_all() -> None:
        for name in (*_LIBRARIES, *STEP_KINDS.values()):
            with _slot:
                # Looking for garbage, of which there is none, would add a fifth to the time.
                gc.disable()
                try:
                    pkgutil.resolve_name(name)
                finally:
                    gc.enable()
            time.sleep(0.005)  # A lock is not handed to whoever waits for it.

    threading.Thread(target=import_all, daemon=True).start()


@setup_logging.connect
def _log_as_json(**_: object) -> None:
    log_as_json("analysis")
