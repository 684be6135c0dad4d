"""A job's progress as server-sent events.

An event is the whole status, and its id is that status's hash. So a client that reconnects has
missed nothing that matters, and any replica can go on where another stopped.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from fastapi import HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from invarlab_core.db.schema import JobState
from invarlab_core.errors import UnavailableError
from invarlab_core.hashing import content_key
from invarlab_gateway.jobs.views import JobStatus

# A short job is looked at often, so that its end is told at once.
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 0.5
HEARTBEAT_SECONDS = 15
# The second tells nginx not to hold events back.
_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


def events_response(look: Callable[[], JobStatus], last_id: str | None) -> Response:
    status = look()
    if status.state != JobState.RUNNING and _id_of(status) == last_id:
        # Only this stops a browser's EventSource from reconnecting.
        return Response(status_code=204)
    events = _events(status, look, last_id)
    return StreamingResponse(events, headers=_HEADERS, media_type="text/event-stream")


async def _events(
    status: JobStatus, look: Callable[[], JobStatus], last_id: str | None
) -> AsyncIterator[str]:
    started = sent_at = time.monotonic()
    while True:
        if (its_id := _id_of(status)) != last_id:
            yield f"event: status\nid: {its_id}\ndata: {status.model_dump_json()}\n\n"
            last_id, sent_at = its_id, time.monotonic()
        elif time.monotonic() - sent_at > HEARTBEAT_SECONDS:
            # Proxies drop a stream that stays silent.
            yield ": still running\n\n"
            sent_at = time.monotonic()
        if status.state != JobState.RUNNING:
            return
        await asyncio.sleep(min(max((time.monotonic() - started) / 50, FIRST_PAUSE), LONGEST_PAUSE))
        try:
            with suppress(UnavailableError):
                status = await run_in_threadpool(look)
        except HTTPException:  # It has been deleted.
            return


def _id_of(status: JobStatus) -> str:
    return content_key(status.model_dump_json())[:16]
