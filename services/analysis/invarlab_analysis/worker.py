"""The Celery application of a worker: one task, which takes a step's id."""

from typing import Any

from celery.signals import setup_logging

from invarlab_analysis.execution import run_step
from invarlab_core.db.database import Database
from invarlab_core.jobs.queue import RUN_STEP, celery_app, dispatch
from invarlab_core.logs import log_as_json
from invarlab_core.settings import Settings

settings = Settings()
database = Database(settings.database_url, settings.lease_seconds)
app = celery_app(settings)
app.conf.imports = [__name__]


def dispatch_due_steps() -> None:
    dispatch(database, app, settings)


@app.task(name=RUN_STEP, bind=True)
def run_step_task(task: Any, step_id: str) -> None:
    run_step(step_id, task.request.hostname, database, settings, dispatch_due_steps)


@setup_logging.connect
def _log_as_json(**_: object) -> None:
    log_as_json("analysis")
