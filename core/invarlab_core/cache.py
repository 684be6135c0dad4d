"""The cache's accounts: stimuli and responses, which can be made again, within a byte budget."""

from collections.abc import Mapping

from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session

from invarlab_core.db.database import Database, now
from invarlab_core.db.schema import UNFINISHED, CacheEntry, CacheHold, Step
from invarlab_core.settings import Settings
from invarlab_core.store import Store


def hold(session: Session, step: Step, sizes: Mapping[str, int]) -> None:
    """Keep these prefixes until the step ends. Call it before writing, so that all bytes count."""
    project, time = step.project_id, now(session)
    for prefix, size in sizes.items():
        session.merge(CacheEntry(project_id=project, prefix=prefix, size=size, used_at=time))
        session.merge(CacheHold(project_id=project, step_id=step.id, prefix=prefix))


def evict(database: Database, settings: Settings) -> None:
    """Drop the least recently used entries that no step holds, until the rest fit the budget."""
    # One entry per transaction, since a slow store would keep other writers waiting.
    while True:
        with database.write() as session:
            entry = _next_to_evict(session, settings.cache_bytes)
            if entry is None:
                return
            Store(settings.store_url, entry.project_id).delete_below(entry.prefix)
            session.delete(entry)


def _next_to_evict(session: Session, budget: int) -> CacheEntry | None:
    if (session.scalar(select(func.sum(CacheEntry.size))) or 0) <= budget:
        return None
    ended = exists().where(Step.id == CacheHold.step_id, Step.state.not_in(UNFINISHED))
    session.execute(delete(CacheHold).where(ended))
    held = exists().where(
        CacheHold.project_id == CacheEntry.project_id, CacheHold.prefix == CacheEntry.prefix
    )
    return session.scalar(select(CacheEntry).where(~held).order_by(CacheEntry.used_at).limit(1))
