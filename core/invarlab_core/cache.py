"""The cache's accounts: stimuli and responses, which can be made again, within a byte budget."""

from collections.abc import Mapping

from sqlalchemy import Exists, delete, exists, func, select
from sqlalchemy.orm import Session

from invarlab_core import garbage
from invarlab_core.db.database import Database, now
from invarlab_core.db.schema import UNFINISHED, CacheEntry, CacheHold, Step
from invarlab_core.settings import Settings


def hold(session: Session, step: Step, sizes: Mapping[str, int], seconds: float = 0) -> None:
    """Keep these prefixes until the step ends, and for `seconds` at least.

    Call it before writing, so that all bytes count.
    """
    project, until = step.project_id, now(session) + seconds
    for prefix, size in sizes.items():
        garbage.rescue(session, project, prefix)
        known = session.get(CacheEntry, (project, prefix))
        time = max(until, known.used_at if known else 0)
        session.merge(CacheEntry(project_id=project, prefix=prefix, size=size, used_at=time))
        session.merge(CacheHold(project_id=project, step_id=step.id, prefix=prefix))


def evict(database: Database, settings: Settings) -> None:
    """Drop the least recently used entries that no step holds, until the rest fit the budget."""
    with database.read() as session:
        if total_bytes(session) <= settings.cache_bytes:
            return
    with database.write() as session:
        excess = total_bytes(session) - settings.cache_bytes
        in_use = _held().where(Step.id == CacheHold.step_id, Step.state.in_(UNFINISHED))
        oldest_first = (
            select(CacheEntry)
            .where(~in_use, CacheEntry.used_at <= now(session))
            .order_by(CacheEntry.used_at)
        )
        for entry in session.scalars(oldest_first).all():
            if excess > 0:
                excess -= entry.size
                _drop(session, entry)
    garbage.sweep(database, settings.store_url, "cache/")


def drop_ownerless(session: Session) -> None:
    """Drop the entries whose steps have all been deleted."""
    for entry in session.scalars(select(CacheEntry).where(~_held())).all():
        _drop(session, entry)


def total_bytes(session: Session) -> int:
    return int(session.scalar(select(func.sum(CacheEntry.size))) or 0)


def _held() -> Exists:
    return exists().where(
        CacheHold.project_id == CacheEntry.project_id, CacheHold.prefix == CacheEntry.prefix
    )


def _drop(session: Session, entry: CacheEntry) -> None:
    holds = (CacheHold.project_id == entry.project_id, CacheHold.prefix == entry.prefix)
    session.execute(delete(CacheHold).where(*holds))
    session.delete(entry)
    garbage.discard(session, entry.project_id, entry.prefix)
