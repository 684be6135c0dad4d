"""API keys. Each belongs to a project, and only its hash is stored."""

import hashlib
import re
import secrets

from sqlalchemy import select
from sqlalchemy.orm import Session

from invarlab_core.db.database import now
from invarlab_core.db.schema import ApiKey, Project
from invarlab_core.errors import InputError
from invarlab_core.settings import KEY_PREFIX

# It names a folder of the store, where capitals may not count.
_PROJECT = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")


def create_key(session: Session, project: str, name: str) -> tuple[ApiKey, str]:
    """The row, and the key itself, which cannot be seen again. A new project is created."""
    if not _PROJECT.fullmatch(project):
        raise InputError(
            f"{project!r} cannot name a project: use up to 63 small letters, digits, - and _."
        )
    if not name.isprintable():
        raise InputError("A key's name must be one line of text.")
    session.merge(Project(id=project))
    session.flush()
    key_id = secrets.token_hex(6)
    key = f"{KEY_PREFIX}{key_id}_{secrets.token_hex(32)}"
    row = ApiKey(
        id=key_id, project_id=project, sha256=_digest(key), name=name, created_at=now(session)
    )
    session.add(row)
    return row, key


def revoke_key(session: Session, key_id: str) -> ApiKey:
    row = session.get(ApiKey, key_id)
    if row is None:
        raise InputError("There is no key with that id. `keys list` shows the ids.")
    row.revoked_at = row.revoked_at or now(session)
    return row


def project_of(session: Session, key: str) -> str | None:
    valid = select(ApiKey.project_id).where(ApiKey.revoked_at.is_(None))
    return session.scalar(valid.where(ApiKey.sha256 == _digest(key)))


def _digest(key: str) -> str:
    # 256 random bits cannot be guessed, so a slow or salted hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()
