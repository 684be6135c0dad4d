"""When the work that any process may do was last done."""

from sqlalchemy.orm import Session

from invarlab_core.db.database import now
from invarlab_core.db.schema import Chore


def seconds_since(session: Session, name: str) -> float | None:
    chore = session.get(Chore, name)
    return now(session) - chore.seen_at if chore else None


def note(session: Session, name: str) -> None:
    session.merge(Chore(name=name, seen_at=now(session)))
