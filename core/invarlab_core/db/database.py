"""Transactions on SQLite or PostgreSQL."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import create_engine, event, make_url, text
from sqlalchemy.orm import Session

_ADVISORY_LOCK = 0x696E7661


class Database:
    def __init__(self, url: str) -> None:
        address = make_url(url)
        self._sqlite = address.get_backend_name() == "sqlite"
        self.engine = create_engine(
            address if self._sqlite else address.set(drivername="postgresql+psycopg"),
            json_serializer=partial(json.dumps, allow_nan=False, separators=(",", ":")),
            pool_pre_ping=not self._sqlite,
            connect_args={"timeout": 60} if self._sqlite else {"connect_timeout": 10},
        )
        if self._sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction that no other writer overlaps, so that job state needs no further locks."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self._sqlite:
                session.execute(text("BEGIN IMMEDIATE"))
            else:
                # A frozen process must not keep the lock.
                session.execute(text("SET LOCAL idle_in_transaction_session_timeout = '30s'"))
                session.execute(text(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"))
            yield session

    def migrate(self) -> None:
        """Bring the schema up to date. Safe to call from several processes at once."""
        # Alembic is slow to import, and only this needs it.
        from alembic import command
        from alembic.config import Config

        config = Config()
        folder = Path(__file__).parent / "migrations"
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        with self.write() as session:
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")


def now(session: Session) -> float:
    """Unix seconds on the database's clock, the only one that all workers share."""
    clock = (
        "(julianday('now') - 2440587.5) * 86400"
        if session.get_bind().dialect.name == "sqlite"
        else "extract(epoch FROM clock_timestamp())"
    )
    return float(session.execute(text(f"SELECT {clock}")).scalar_one())


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    # Still atomic, and a heartbeat need not wait for the disk behind gigabytes of stimuli.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA foreign_keys = ON")
