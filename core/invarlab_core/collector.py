"""Collecting deleted jobs, and the steps, uploads and files that nothing uses any more."""

import logging
from collections.abc import Callable

from sqlalchemy import ColumnElement, and_, delete, exists, select
from sqlalchemy.orm import QueryableAttribute, Session

from invarlab_core import cache, garbage
from invarlab_core.db import chores
from invarlab_core.db.database import Database, now
from invarlab_core.db.schema import (
    Artifact,
    CacheHold,
    Job,
    JobStep,
    Step,
    StepInput,
    StoredUpload,
    TablePart,
    Use,
)
from invarlab_core.jobs.uses import upload_is_in_use
from invarlab_core.settings import Settings
from invarlab_core.store import upload_key

COLLECT_SECONDS = 60
# Rows in one transaction, since other writers wait for it.
BATCH = 100

log = logging.getLogger(__name__)


def collect(database: Database, settings: Settings) -> int:
    """Safe beside any other work, and beside itself. It says how many keys and prefixes went."""
    with database.read() as session:
        time = now(session)
    # Until then its steps stay, for a request that found the job just before it was deleted.
    deleted = Job.deleted_at <= time - settings.keep_deleted_seconds
    unused = and_(
        ~exists().where(JobStep.step_id == Step.id),
        ~exists().where(StepInput.input_id == Step.id),
        ~exists().where(Use.used_id == Step.id),
    )
    stale = StoredUpload.used_at <= time - settings.keep_upload_seconds
    _drop_all(database, Job.id, deleted, _drop_jobs)
    _drop_all(database, Step.id, unused, _drop_steps)
    _drop_all(database, StoredUpload.id, stale & ~upload_is_in_use(), _drop_uploads)
    with database.write() as session:
        cache.drop_ownerless(session)
    return garbage.sweep(database, settings.store_url)


def collect_if_due(database: Database, settings: Settings) -> None:
    """Every worker calls it, and one of them does it."""
    with database.write() as session:
        since = chores.seconds_since(session, "collect")
        if since is not None and since < COLLECT_SECONDS:
            return
        chores.note(session, "collect")
    if swept := collect(database, settings):
        log.info("Collected %d keys and prefixes", swept)


def drop_upload(session: Session, upload: StoredUpload) -> None:
    session.delete(upload)
    garbage.discard(session, upload.project_id, upload_key(upload.id))


def _drop_all(
    database: Database,
    ids: QueryableAttribute[str],
    is_due: ColumnElement[bool],
    drop: Callable[[Session, ColumnElement[bool]], None],
) -> None:
    """The search goes through every row, so only the dropping holds the writers' lock."""
    while True:
        with database.read() as session:
            found = session.scalars(select(ids).where(is_due)).all()
        if not found:
            return
        for start in range(0, len(found), BATCH):
            with database.write() as session:
                drop(session, ids.in_(found[start : start + BATCH]) & is_due)


def _drop_jobs(session: Session, which: ColumnElement[bool]) -> None:
    ids = session.scalars(select(Job.id).where(which)).all()
    session.execute(delete(JobStep).where(JobStep.job_id.in_(ids)))
    session.execute(delete(Use).where(Use.user_id.in_(ids)))
    session.execute(delete(Job).where(Job.id.in_(ids)))


def _drop_steps(session: Session, which: ColumnElement[bool]) -> None:
    projects = dict(session.execute(select(Step.id, Step.project_id).where(which)).all())
    for table in (StepInput, TablePart, Artifact, CacheHold):
        session.execute(delete(table).where(table.step_id.in_(projects)))
    session.execute(delete(Use).where(Use.user_id.in_(projects)))
    session.execute(delete(Step).where(Step.id.in_(projects)))
    for step_id, project in projects.items():
        garbage.discard(session, project, f"results/{step_id}")


def _drop_uploads(session: Session, which: ColumnElement[bool]) -> None:
    for upload in session.scalars(select(StoredUpload).where(which)).all():
        drop_upload(session, upload)
