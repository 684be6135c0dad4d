"""The tables. Change them together with a new migration; a test compares the two."""

import uuid
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    Index,
    MetaData,
    Text,
    UniqueConstraint,
    false,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

DEFAULT_PROJECT = "default"

Json = dict[str, Any]


class JobKind(StrEnum):
    COLLECTION = "collection"
    STIMULUS_SET = "stimulus_set"
    MODEL = "model"
    RECORDING = "recording"
    STUDY = "study"
    DRY_RUN = "dry_run"
    INSPECTION = "inspection"


class JobState(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    PARTIAL = "partial"
    FAILED = "failed"
    CANCELLED = "cancelled"


WITH_RESULTS = (JobState.SUCCEEDED, JobState.PARTIAL)
# The state of a job that waits for the collector. The API never shows it.
DELETED = "deleted"


class StepState(StrEnum):
    WAITING = "waiting"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNDER_WAY = (StepState.QUEUED, StepState.RUNNING)
UNFINISHED = (StepState.WAITING, *UNDER_WAY)


def new_id() -> str:
    return uuid.uuid4().hex


class Base(DeclarativeBase):
    # SQLite can alter only constraints that have names.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        Json: JSON(none_as_null=True),
        list[Any]: JSON,
    }


class Project(Base):
    __tablename__ = "projects"

    id: Mapped[str] = mapped_column(primary_key=True)


class OfProject(Base):
    __abstract__ = True

    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"))


class ApiKey(OfProject):
    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    created_at: Mapped[float]
    revoked_at: Mapped[float | None]


class StoredUpload(Base):
    """The row comes before the bytes, so that they count and are collected whatever happens."""

    __tablename__ = "uploads"

    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    size: Mapped[int] = mapped_column(BigInteger)
    used_at: Mapped[float]


class Use(OfProject):
    """A job's spec or a step's parameters name an upload, or the files of another step."""

    __tablename__ = "uses"

    user_id: Mapped[str] = mapped_column(primary_key=True)
    used_id: Mapped[str] = mapped_column(primary_key=True, index=True)


class Job(OfProject):
    """What a user submits. Times are Unix seconds on the database's clock."""

    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("project_id", "idempotency_key"),
        Index(None, "project_id", "kind", "created_at", "id"),
        Index(None, "project_id", "request_hash"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    name: Mapped[str | None]
    spec: Mapped[Json]
    request_hash: Mapped[str]
    idempotency_key: Mapped[str | None]
    state: Mapped[str] = mapped_column(index=True)
    error: Mapped[Json | None]
    created_at: Mapped[float]
    served_at: Mapped[float] = mapped_column(default=0)
    finished_at: Mapped[float | None]
    # One of its steps has outlasted a small job, whatever its estimated cost.
    overran: Mapped[bool] = mapped_column(server_default=false())
    deleted_at: Mapped[float | None] = mapped_column(index=True)


class Step(OfProject):
    """One piece of work. Its key is a hash of all that determines it, so jobs share steps."""

    __tablename__ = "steps"
    __table_args__ = (UniqueConstraint("project_id", "key"), Index(None, "state", "project_id"))

    id: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str]
    kind: Mapped[str]
    label: Mapped[str]
    params: Mapped[Json]
    cost: Mapped[float]
    state: Mapped[str]
    progress: Mapped[float] = mapped_column(default=0)
    # Never reset: it tells a worker whether the step is still its own.
    attempt: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)
    # The seconds that it has lost to outages, which are not failures.
    waited: Mapped[float] = mapped_column(server_default="0")
    not_before: Mapped[float] = mapped_column(server_default="0")
    worker_id: Mapped[str | None]
    sent_at: Mapped[float | None]
    lease_until: Mapped[float | None]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]
    result: Mapped[Json | None]
    error: Mapped[Json | None]


class OfStep(OfProject):
    __abstract__ = True

    step_id: Mapped[str] = mapped_column(ForeignKey("steps.id"), primary_key=True, sort_order=-1)


class StepInput(OfStep):
    __tablename__ = "step_inputs"

    input_id: Mapped[str] = mapped_column(ForeignKey("steps.id"), primary_key=True, index=True)


class JobStep(OfStep):
    __tablename__ = "job_steps"
    __table_args__ = (Index(None, "job_id", "position"),)

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    position: Mapped[int]
    optional: Mapped[bool] = mapped_column(server_default=false())
    # Why the job went on without the step. It stays, though another job may run the step again.
    error: Mapped[Json | None]
    # In a sweep: the columns that the job adds to the step's rows, and the folder of its files.
    labels: Mapped[Json | None]
    folder: Mapped[str | None]


class TablePart(OfStep):
    """Consecutive rows that a step adds to a result table, as `results.py` encodes them."""

    __tablename__ = "table_parts"

    name: Mapped[str] = mapped_column(primary_key=True)
    part: Mapped[int] = mapped_column(primary_key=True)
    columns: Mapped[list[Any]]
    n_rows: Mapped[int]
    kinds: Mapped[list[Any]] = mapped_column(server_default="[]")
    cells: Mapped[str] = mapped_column(server_default="")


class Artifact(OfStep):
    __tablename__ = "artifacts"

    name: Mapped[str] = mapped_column(primary_key=True)
    store_key: Mapped[str]
    size: Mapped[int] = mapped_column(BigInteger)


class CacheEntry(Base):
    """Everything below one store prefix that can be computed again."""

    __tablename__ = "cache_entries"

    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    prefix: Mapped[str] = mapped_column(primary_key=True)
    size: Mapped[int] = mapped_column(BigInteger)
    used_at: Mapped[float]


class CacheHold(OfStep):
    """The entry stays until the step has finished."""

    __tablename__ = "cache_holds"

    prefix: Mapped[str] = mapped_column(primary_key=True, index=True)


class Garbage(Base):
    """A store key or prefix that is to be deleted."""

    __tablename__ = "garbage"

    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    prefix: Mapped[str] = mapped_column(primary_key=True)
    claimed_until: Mapped[float] = mapped_column(default=0)


class Worker(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    # Zero while it drains.
    slots: Mapped[int]
    seen_at: Mapped[float]


class Chore(Base):
    """When reconciling, collecting or a backup was last at work."""

    __tablename__ = "chores"

    name: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[float]
