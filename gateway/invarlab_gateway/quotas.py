"""How much unfinished work, and how many bytes of uploads, one project may have."""

from fastapi import HTTPException
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from invarlab_core.db.schema import UNFINISHED, Job, JobState, Step, StoredUpload
from invarlab_gateway.context import Caller


def require_upload_room(session: Session, caller: Caller, size: int) -> None:
    ours = select(func.sum(StoredUpload.size)).where(StoredUpload.project_id == caller.project)
    stored, limit = session.scalar(ours) or 0, caller.settings.max_stored_upload_bytes
    if stored + size > limit:
        raise HTTPException(
            413,
            f"The project has {stored:,} bytes of uploads, and {size:,} more would pass its "
            f"limit of {limit:,} (INVARLAB_MAX_STORED_UPLOAD_BYTES). Delete some first.",
        )


def require_job_room(session: Session, caller: Caller) -> None:
    counted = {
        "running_jobs": (Job.project_id == caller.project, Job.state == JobState.RUNNING),
        "unfinished_steps": (Step.project_id == caller.project, Step.state.in_(UNFINISHED)),
    }
    for name, conditions in counted.items():
        count = session.execute(select(func.count()).where(*conditions)).scalar_one()
        if count >= (limit := getattr(caller.settings, f"max_{name}")):
            raise HTTPException(
                429,
                f"The project has {count:,} {name.replace('_', ' ')}, and its limit is {limit:,} "
                f"(INVARLAB_MAX_{name.upper()}). Wait for some to end, or cancel them.",
                {"Retry-After": "30"},
            )
