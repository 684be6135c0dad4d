"""Transactions on SQLite or PostgreSQL."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sqlalchemy import ColumnElement, bindparam, create_engine, event, exc, make_url, text
from sqlalchemy.orm import QueryableAttribute, Session

from invarlab_core.errors import UnavailableError

_ADVISORY_LOCK = 0x696E7661
_MOST_CONNECTIONS = 15
# Without these, a server that has vanished would be waited for for hours.
_POSTGRES_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 20, "tcp_user_timeout": 60_000}


class DatabaseUnavailableError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("The database is unavailable.")


class Database:
    def __init__(self, url: str, stall_seconds: float = 30) -> None:
        """On PostgreSQL, a writer that is silent for `stall_seconds` loses its transaction."""
        address = make_url(url)
        self._sqlite = address.get_backend_name() == "sqlite"
        self._take_lock = text(
            "BEGIN IMMEDIATE"
            if self._sqlite
            # A frozen process must not keep the lock, nor one that compiles a short query.
            else "SELECT set_config('idle_in_transaction_session_timeout', "
            f"'{round(1000 * stall_seconds)}', true), set_config('jit', 'off', true), "
            f"pg_advisory_xact_lock({_ADVISORY_LOCK})"
        )
        self.engine = create_engine(
            address if self._sqlite else address.set(drivername="postgresql+psycopg"),
            json_serializer=partial(json.dumps, allow_nan=False, separators=(",", ":")),
            # They are opened on demand. Those of an overflow would be closed after each use.
            pool_size=_MOST_CONNECTIONS,
            max_overflow=0,
            pool_pre_ping=not self._sqlite,
            connect_args={"timeout": 60} if self._sqlite else _POSTGRES_TIMEOUTS,
        )
        if self._sqlite:
            event.listen(self.engine, "connect", configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with _reporting_outages(), Session(self.engine) as session:
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """Reads that all see one moment, and keep no writer waiting."""
        with self.read() as session:
            begin = "BEGIN" if self._sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            session.execute(text(begin))
            yield session

    @contextmanager
    def autocommit(self) -> Iterator[Session]:
        """For a change that is one statement, and so need not wait for the writers' lock."""
        with self.read() as session:
            session.connection(execution_options={"isolation_level": "AUTOCOMMIT"})
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction that no other writer overlaps, so that job state needs no further locks."""
        with (
            _reporting_outages(),
            Session(self.engine, expire_on_commit=False) as session,
            session.begin(),
        ):
            session.execute(self._take_lock)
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

    def close(self) -> None:
        self.engine.dispose()


def sqlite_url(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


def among(column: QueryableAttribute[str], values: Iterable[str]) -> ColumnElement[bool]:
    """`IN` for any number of values. SQLite binds at most 32,766, and PostgreSQL 65,535."""
    return column.in_(bindparam(None, list(values), expanding=True, literal_execute=True))


def now(session: Session) -> float:
    """Unix seconds on the database's clock, the only one that all workers share."""
    clock = (
        "(julianday('now') - 2440587.5) * 86400"
        if session.get_bind().dialect.name == "sqlite"
        else "extract(epoch FROM clock_timestamp())"
    )
    return float(session.execute(text(f"SELECT {clock}")).scalar_one())


@contextmanager
def _reporting_outages() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.TimeoutError) as error:
        raise DatabaseUnavailableError from error
    except exc.DBAPIError as error:
        if error.connection_invalidated:
            raise DatabaseUnavailableError from error
        raise


def configure_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    # Still atomic, and a heartbeat need not wait for the disk behind gigabytes of stimuli.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA foreign_keys = ON")
