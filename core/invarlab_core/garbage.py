"""Deleting from the store, which no transaction can include.

What is to go is first written down, in the transaction that drops its last reference. A sweep
claims the note, deletes outside any transaction, and then drops the note. Whoever wants to write
to that key again takes the note back, or waits for the sweep.
"""

from sqlalchemy import Text, cast, delete, exists, select
from sqlalchemy.orm import Session

from invarlab_core.db.database import Database, now
from invarlab_core.db.schema import Chore, Garbage, Step, StepState
from invarlab_core.errors import UnavailableError
from invarlab_core.store import Store, upload_key

CLAIM_SECONDS = 300
BACKUP_CHORE = "backup"
# A backup that has been silent for this long was killed.
BACKUP_SILENCE_SECONDS = 3600


def discard(session: Session, project: str, prefix: str) -> None:
    if not session.get(Garbage, (project, prefix)):
        session.add(Garbage(project_id=project, prefix=prefix))


def rescue(session: Session, project: str, prefix: str) -> None:
    """Call it before writing to a key that may have been discarded."""
    if note := session.get(Garbage, (project, prefix)):
        if note.claimed_until > now(session):
            raise UnavailableError("An old copy is being deleted from the store.")
        session.delete(note)


def sweep(database: Database, store_url: str, below: str = "") -> int:
    """Delete what was discarded, and say how many keys and prefixes that was."""
    swept = 0
    while note := _claim(database, below):
        store = Store(store_url, note.project_id)
        ours = (Garbage.project_id == note.project_id, Garbage.prefix == note.prefix)
        is_file = note.prefix.startswith(upload_key(""))
        (store.delete if is_file else store.delete_below)(note.prefix)
        with database.write() as session:
            session.execute(
                delete(Garbage).where(*ours, Garbage.claimed_until == note.claimed_until)
            )
        swept += 1
    return swept


def _claim(database: Database, below: str) -> Garbage | None:
    with database.write() as session:
        time = now(session)
        being_written = exists().where(
            Step.state == StepState.RUNNING,
            Garbage.prefix == "results/" + Step.id + "/" + cast(Step.attempt, Text),
        )
        backup = exists().where(
            Chore.name.startswith(BACKUP_CHORE), Chore.seen_at > time - BACKUP_SILENCE_SECONDS
        )
        due = select(Garbage).where(
            Garbage.prefix.startswith(below),
            Garbage.claimed_until < time,
            ~being_written,
            Garbage.prefix.startswith("cache/") | ~backup,
        )
        if note := session.scalar(due.limit(1)):
            note.claimed_until = time + CLAIM_SECONDS
        return note
