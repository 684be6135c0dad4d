"""Backups: a folder with the database as one SQLite file, and the files that it refers to.

The same folder restores onto either database and either store. The cache is left out.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from invarlab_core.db import chores
from invarlab_core.db.database import Database, sqlite_url
from invarlab_core.db.schema import (
    ApiKey,
    Artifact,
    Base,
    CacheEntry,
    Chore,
    Garbage,
    Job,
    Project,
    Step,
    StepState,
    StoredUpload,
    Worker,
    new_id,
)
from invarlab_core.errors import InputError
from invarlab_core.garbage import BACKUP_CHORE
from invarlab_core.jobs.leases import Lease, release_all
from invarlab_core.store import FORMAT, Store, check_store, upload_key

DATABASE, MANIFEST = "invarlab.db", "backup.json"
_LEFT_OUT = {table.__tablename__ for table in (CacheEntry, Chore, Garbage, Worker)}


def back_up(database: Database, store_url: str, folder: Path) -> int:
    """Of one moment, while the services run. It says how many files it wrote."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Give each backup a folder of its own.")
    check_store(store_url)
    hashes = {}
    with _holding_off_sweeps(database) as chore, _opened(folder / DATABASE) as copy:
        with database.snapshot() as source, copy.write() as target:
            _copy_rows(source, target)
        for project, key in _files_of(copy, store_url):
            path = folder / "store" / project / key
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                Store(store_url, project).copy_to(key, file)
            hashes[f"store/{project}/{key}"] = _sha256(path)
            with database.write() as session:
                chores.note(session, chore)
    hashes[DATABASE] = _sha256(folder / DATABASE)
    # Last, so that a backup that was cut short cannot pass for a whole one.
    (folder / MANIFEST).write_text(json.dumps({"format": FORMAT, "sha256": hashes}, indent=1))
    return len(hashes)


def restore(database: Database, store_url: str, folder: Path) -> int:
    """Into an installation that holds nothing yet. Unfinished jobs go on from their last step."""
    names = _verified_files(folder)
    check_store(store_url)
    database.migrate()
    with database.read() as session:
        _require_empty(session)
    for name in names - {DATABASE}:
        _, project, key = name.split("/", 2)
        with (folder / name).open("rb") as file:
            Store(store_url, project).put(key, file)
    with tempfile.TemporaryDirectory() as scratch:
        # A copy, since the backup of an earlier release has to be migrated.
        saved = _opened(Path(shutil.copyfile(folder / DATABASE, Path(scratch, DATABASE))))
        with saved as copy, copy.read() as source, database.write() as target:
            _require_empty(target)
            _copy_rows(source, target)
            release_all(target)
    return len(names)


@contextmanager
def _holding_off_sweeps(database: Database) -> Iterator[str]:
    chore = f"{BACKUP_CHORE} {new_id()}"
    with database.write() as session:
        chores.note(session, chore)
    try:
        yield chore
    finally:
        with database.write() as session:
            session.execute(delete(Chore).where(Chore.name == chore))


@contextmanager
def _opened(path: Path) -> Iterator[Database]:
    with closing(Database(sqlite_url(path))) as database:
        database.migrate()
        yield database


def _copy_rows(source: Session, target: Session) -> None:
    for table in (Garbage, CacheEntry, Project):
        target.execute(delete(table))
    for each in Base.metadata.sorted_tables:
        if each.name not in _LEFT_OUT:
            rows = source.execute(select(each).execution_options(yield_per=50)).mappings()
            for batch in rows.partitions():
                target.execute(insert(each), [dict(row) for row in batch])


def _files_of(database: Database, store_url: str) -> Iterator[tuple[str, str]]:
    """The project and key of each file that the rows refer to."""
    with database.read() as session:
        for upload in session.scalars(select(StoredUpload)):
            # A row may come before its bytes, which then nothing uses yet.
            if Store(store_url, upload.project_id).size(upload_key(upload.id)) is not None:
                yield upload.project_id, upload_key(upload.id)
        done = select(Step.project_id, Step.id, Step.attempt)
        for project, step_id, attempt in session.execute(
            done.where(Step.state == StepState.SUCCEEDED)
        ):
            found = Store(store_url, project).sizes(Lease(step_id, attempt).prefix)
            for key in session.scalars(select(Artifact.store_key).filter_by(step_id=step_id)):
                if key not in found:
                    raise InputError(f"The store lacks {project}/{key}. Is it this database's?")
            yield from ((project, key) for key in found)


def _verified_files(folder: Path) -> set[str]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} has no {MANIFEST}: it is not a backup, or was cut short.")
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format"] != FORMAT:
        raise InputError(f"The backup has format {manifest['format']}, not {FORMAT}.")
    for name, sha256 in manifest["sha256"].items():
        if not (folder / name).is_file() or _sha256(folder / name) != sha256:
            raise InputError(f"{folder / name} is missing or damaged. Nothing was restored.")
    return set(manifest["sha256"])


def _require_empty(session: Session) -> None:
    if any(session.scalar(select(each.id).limit(1)) for each in (Job, Step, StoredUpload, ApiKey)):
        raise InputError("The database already has jobs, uploads or keys. Restore into a new one.")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
