"""The Celery application, and sending it the steps that are due."""

import logging
import socket
from collections.abc import Callable
from contextlib import closing
from functools import partial

from celery import Celery
from kombu import Connection
from kombu.exceptions import OperationalError
from kombu.transport.sqlalchemy import Transport
from sqlalchemy import select, text

from invarlab_core.db.database import Database, configure_sqlite
from invarlab_core.db.schema import Worker
from invarlab_core.jobs.reconciler import reconcile
from invarlab_core.settings import Settings
from invarlab_core.store import check_store

RUN_STEP = "invarlab.run_step"

_SQLITE_OPTIONS = {
    "max_retries": 0,
    "connect_args": {"timeout": 30},
    # Or each message would wait for the disk several times, behind gigabytes of stimuli.
    "pool_events": [(configure_sqlite, "connect")],
}
_KEEPALIVE = {"TCP_KEEPIDLE": 20, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
_REDIS_OPTIONS = {
    "max_retries": 0,
    "socket_timeout": 10,
    "socket_connect_timeout": 5,
    # A worker waits for a message without a timeout, so only this tells it that Redis has vanished.
    "socket_keepalive": True,
    "socket_keepalive_options": {
        getattr(socket, name): value for name, value in _KEEPALIVE.items() if hasattr(socket, name)
    },
}

log = logging.getLogger(__name__)


def celery_app(settings: Settings) -> Celery:
    serverless = settings.broker_url.startswith("sqla+")
    # As a transport option this would reach SQLAlchemy's create_engine, which refuses it.
    Transport.polling_interval = 0.05
    app = Celery("invarlab", broker=settings.broker_url)
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options=_SQLITE_OPTIONS if serverless else _REDIS_OPTIONS,
        worker_concurrency=settings.worker_slots,
        worker_enable_remote_control=False,
        # A fork dies once OpenMP has run.
        worker_pool_start_method="spawn",
        worker_proc_alive_timeout=60,
        # At its prefetch limit, the loop of a serverless broker stalls for two seconds.
        worker_prefetch_multiplier=0 if serverless else 1,
        # A busy worker must leave a message to one that has a free slot.
        worker_disable_prefetch=not serverless,
    )
    return app


def create_serverless_broker(url: str) -> None:
    """Before the gateway and the worker start, which would race to create its tables."""
    with Connection(url, transport_options=_SQLITE_OPTIONS) as broker:
        broker.SimpleQueue("celery").close()
    # Kombu only hides a message that it has delivered, and goes through all of them at each poll.
    with closing(Database(url.removeprefix("sqla+"))) as database, database.write() as session:
        session.execute(
            text(
                "CREATE TRIGGER delivered AFTER UPDATE OF visible ON kombu_message "
                "WHEN NOT new.visible BEGIN DELETE FROM kombu_message WHERE id = new.id; END"
            )
        )


def job_checks(
    database: Database, queue: Celery, settings: Settings
) -> dict[str, Callable[[], object]]:
    """What must answer before the gateway or a worker is ready."""

    def check_database() -> None:
        with database.read() as session:
            session.execute(select(Worker).limit(1))

    def check_broker() -> None:
        with queue.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)

    store = partial(check_store, settings.store_url)
    return {"database": check_database, "broker": check_broker, "store": store}


def dispatch(database: Database, queue: Celery, settings: Settings) -> None:
    with database.write() as session:
        due = reconcile(session, settings)
    try:
        for step_id in due:
            queue.send_task(RUN_STEP, args=[step_id])
    except OperationalError as error:
        log.warning("The broker is unreachable, so steps will be sent again: %s", error)
