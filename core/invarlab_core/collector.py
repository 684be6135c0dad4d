"""Collecting deleted jobs, and the steps, uploads and files that nothing uses any more."""

import logging

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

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
    for drop_some in (_drop_jobs, _drop_steps, _drop_uploads):
        dropped = True
        while dropped:
            with database.write() as session:
                dropped = drop_some(session, settings)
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


def _drop_jobs(session: Session, settings: Settings) -> bool:
    # Until then its steps stay, for a request that found the job just before it was deleted.
    due = Job.deleted_at <= now(session) - settings.keep_deleted_seconds
    ids = session.scalars(select(Job.id).where(due).limit(BATCH)).all()
    session.execute(delete(JobStep).where(JobStep.job_id.in_(ids)))
    session.execute(delete(Use).where(Use.user_id.in_(ids)))
    session.execute(delete(Job).where(Job.id.in_(ids)))
    return bool(ids)


def _drop_steps(session: Session, _: Settings) -> bool:
    unused = select(Step.id, Step.project_id).where(
        ~exists().where(JobStep.step_id == Step.id),
        ~exists().where(StepInput.input_id == Step.id),
        ~exists().where(Use.used_id == Step.id),
    )
    projects = dict(session.execute(unused.limit(BATCH)).all())
    for table in (StepInput, TablePart, Artifact, CacheHold):
        session.execute(delete(table).where(table.step_id.in_(projects)))
    session.execute(delete(Use).where(Use.user_id.in_(projects)))
    session.execute(delete(Step).where(Step.id.in_(projects)))
    for step_id, project in projects.items():
        garbage.discard(session, project, f"results/{step_id}")
    return bool(projects)


def _drop_uploads(session: Session, settings: Settings) -> bool:
    stale = StoredUpload.used_at <= now(session) - settings.keep_upload_seconds
    unused = select(StoredUpload).where(stale, ~upload_is_in_use())
    uploads = session.scalars(unused.limit(BATCH)).all()
    for upload in uploads:
        drop_upload(session, upload)
    return bool(uploads)
