"""Which uploads, and which other steps' files, a job or step needs: those that it names."""

import json
import re
from collections.abc import Mapping

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from invarlab_core.db.schema import Job, JobStep, Json, StoredUpload, Use

_UPLOAD_ID = re.compile(r"\b[0-9a-f]{64}\b")
_STEP_FILES = re.compile(r"\bresults/([0-9a-f]{32})\b")


def record_uses(session: Session, project: str, documents: Mapping[str, Json]) -> None:
    """`documents` are specs by their job's id, and parameters by their step's."""
    of_project = select(StoredUpload.id).where(StoredUpload.project_id == project)
    uploads = set(session.scalars(of_project))
    for user_id, document in documents.items():
        text = json.dumps(document)
        used = uploads.intersection(_UPLOAD_ID.findall(text)).union(_STEP_FILES.findall(text))
        session.add_all(Use(project_id=project, user_id=user_id, used_id=each) for each in used)


def upload_is_in_use() -> ColumnElement[bool]:
    """A condition on StoredUpload: a job that has not been deleted, or a step of one, names it."""
    named = (Use.project_id == StoredUpload.project_id, Use.used_id == StoredUpload.id)
    live = Job.deleted_at.is_(None)
    by_job = exists().where(*named, Use.user_id == Job.id, live)
    by_step = exists().where(*named, Use.user_id == JobStep.step_id, JobStep.job_id == Job.id, live)
    return by_job | by_step
