"""The routes that list jobs, follow one, and cancel or delete it."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response

from invarlab_core.db.schema import JobKind
from invarlab_core.specs.base import Spec
from invarlab_gateway.bodies import SpecRoute, streaming
from invarlab_gateway.context import Authenticated
from invarlab_gateway.jobs import service
from invarlab_gateway.jobs.events import events_response
from invarlab_gateway.jobs.views import JobEntry, JobStatus, Page

LastEventId = Annotated[str | None, Header(description="That status is not sent again")]
IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="With one, the POST is safe to send again")
]


@dataclass(frozen=True)
class _Submission:
    """What a POST that starts a job works with."""

    request: Request
    response: Response
    caller: Authenticated
    idempotency_key: IdempotencyKey = None

    def accept(self, kind: JobKind, spec: Spec, first_steps: service.FirstSteps) -> JobStatus:
        job_id, is_new = service.submit(self.caller, kind, spec, first_steps, self.idempotency_key)
        self.response.headers["Location"] = f"{self.request.url.path}/{job_id}"
        self.response.headers["Invarlab-Job"] = "new" if is_new else "existing"
        return service.status_of(self.caller, kind, job_id)


Submission = Annotated[_Submission, Depends()]


def job_router(kind: JobKind, path: str, listed: bool = True) -> APIRouter:
    router = APIRouter(prefix=f"/{path}", tags=[path], route_class=SpecRoute)

    def list_newest_first(
        request: Request,
        caller: Authenticated,
        after: str | None = None,
        limit: Annotated[int, Query(ge=1, le=500)] = 50,
    ) -> Page[JobEntry]:
        with caller.database.read() as session:
            jobs = service.newest_jobs(session, caller.project, kind, after, limit + 1)
        items = [JobEntry.model_validate(job) for job in jobs[:limit]]
        more = len(jobs) > limit and f"{request.url.path}?after={items[-1].id}&limit={limit}"
        return Page(items=items, next=more or None)

    if listed:
        router.get("")(list_newest_first)

    @router.get("/{job_id}")
    def get_status(job_id: str, caller: Authenticated) -> JobStatus:
        return service.status_of(caller, kind, job_id)

    @router.post("/{job_id}/cancel")
    def cancel(job_id: str, caller: Authenticated) -> JobStatus:
        """Stop the steps that nothing else needs. Finished steps stay, for the next submission."""
        return service.cancel(caller, kind, job_id)

    @router.delete("/{job_id}", status_code=204)
    def delete(job_id: str, caller: Authenticated) -> None:
        """Cancel it if it runs, and remove it. Jobs that were made from it keep what they need."""
        service.delete(caller, kind, job_id)

    @router.get("/{job_id}/events", **streaming("text/event-stream"))
    def follow_events(
        job_id: str, caller: Authenticated, last_event_id: LastEventId = None
    ) -> Response:
        """Server-sent events: the whole status whenever it changes, until the end."""
        return events_response(partial(service.status_of, caller, kind, job_id), last_event_id)

    return router
