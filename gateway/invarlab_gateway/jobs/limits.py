"""How much unfinished work one project may have."""

from fastapi import HTTPException
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from invarlab_core.db.schema import UNFINISHED, Job, JobState, Step
from invarlab_gateway.context import Caller


def require_room(session: Session, caller: Caller) -> None:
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
