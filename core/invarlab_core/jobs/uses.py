"""Which uploads, and which other steps' files, a job or step needs: those that it names."""

import json
import re
from collections.abc import Mapping

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from invarlab_core.db.database import among
from invarlab_core.db.schema import Job, JobStep, Json, StoredUpload, Use

_UPLOAD_ID = re.compile(r"\b[0-9a-f]{64}\b")
_STEP_FILES = re.compile(r"results/([0-9a-f]{32})\b")


def uses_in(session: Session, project: str, documents: Mapping[str, Json]) -> list[Json]:
    """Rows of `Use`. `documents` are specs by their job's id, and parameters by their step's."""
    texts = {user_id: json.dumps(document) for user_id, document in documents.items()}
    uploads = uploads_named(session, project, "".join(texts.values()))
    return [
        {"user_id": user_id, "used_id": used_id}
        for user_id, text in texts.items()
        for used_id in {each for each in uploads if each in text}.union(_STEP_FILES.findall(text))
    ]


def uploads_named(session: Session, project: str, text: str) -> list[str]:
    named = among(StoredUpload.id, set(_UPLOAD_ID.findall(text)))
    return list(session.scalars(select(StoredUpload.id).filter_by(project_id=project).where(named)))


def upload_is_in_use() -> ColumnElement[bool]:
    """A condition on StoredUpload: a job that has not been deleted, or a step of one, names it."""
    named = (Use.project_id == StoredUpload.project_id, Use.used_id == StoredUpload.id)
    live = Job.deleted_at.is_(None)
    by_job = exists().where(*named, Use.user_id == Job.id, live)
    by_step = exists().where(*named, Use.user_id == JobStep.step_id, JobStep.job_id == Job.id, live)
    return by_job | by_step
