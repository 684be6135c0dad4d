"""Uploads: bytes, named by their SHA-256, that a job's spec then refers to."""

import errno
import hashlib
import tempfile
from functools import partial
from typing import IO, Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from invarlab_core import garbage
from invarlab_core.collector import drop_upload
from invarlab_core.db.database import now
from invarlab_core.db.schema import StoredUpload
from invarlab_core.errors import InputError, UnavailableError, patiently
from invarlab_core.jobs.uses import upload_is_in_use
from invarlab_core.specs.base import Sha256
from invarlab_core.store import upload_key
from invarlab_gateway.bodies import bounded_body
from invarlab_gateway.context import Authenticated, Caller
from invarlab_gateway.jobs.views import Page
from invarlab_gateway.quotas import require_upload_room

router = APIRouter(prefix="/uploads", tags=["uploads"])

_RAW_BODY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class Upload(BaseModel):
    id: str = Field(description="The SHA-256 of the bytes")
    size: int


@router.post("", status_code=201, openapi_extra={"requestBody": {"content": _RAW_BODY}})
async def create_upload(request: Request, response: Response, caller: Authenticated) -> Upload:
    """Store the request's body."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file's bytes as the body, not as a form.")
    await run_in_threadpool(_refuse_early, caller, int(request.headers.get("content-length", 0)))
    digest = hashlib.sha256()
    with tempfile.TemporaryFile(dir=caller.settings.scratch) as file:

        def take(chunk: bytes) -> None:
            digest.update(chunk)
            try:
                file.write(chunk)
                file.flush()
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                raise HTTPException(507, "The gateway's disk is full (INVARLAB_SCRATCH).") from None

        async for chunk in bounded_body(request, caller.settings, "max_upload_bytes"):
            await run_in_threadpool(take, chunk)
        upload = Upload(id=digest.hexdigest(), size=file.tell())
        if not upload.size:
            raise InputError("The upload is empty.")
        await run_in_threadpool(_store, caller, upload, file)
    response.headers["Location"] = f"{request.url.path}/{upload.id}"
    return upload


@router.get("")
def list_uploads(
    request: Request,
    caller: Authenticated,
    after: Sha256 | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> Page[Upload]:
    """All that count against the project's limit, in the order of their ids."""
    ours = select(StoredUpload).filter_by(project_id=caller.project).order_by(StoredUpload.id)
    with caller.database.read() as session:
        rows = session.scalars(ours.where(StoredUpload.id > (after or "")).limit(limit + 1)).all()
    items = [Upload(id=row.id, size=row.size) for row in rows[:limit]]
    more = len(rows) > limit and f"{request.url.path}?after={items[-1].id}&limit={limit}"
    return Page(items=items, next=more or None)


@router.get("/{upload_id}")
def get_upload(upload_id: Sha256, caller: Authenticated) -> Upload:
    """Ask whether the project has these bytes, before sending them."""
    size = _size_if_stored(caller, upload_id)
    if size is None:
        raise HTTPException(404, _missing(upload_id))
    return Upload(id=upload_id, size=size)


@router.delete("/{upload_id}", status_code=204)
def delete_upload(upload_id: Sha256, caller: Authenticated) -> None:
    """409 until every job that uses it has been deleted."""
    with caller.database.write() as session:
        ours = select(StoredUpload, upload_is_in_use()).filter_by(project_id=caller.project)
        found = session.execute(ours.where(StoredUpload.id == upload_id)).first()
        if not found:
            raise HTTPException(404, _missing(upload_id))
        upload, is_in_use = found
        if is_in_use:
            raise HTTPException(409, "The upload is in use. First delete the jobs that use it.")
        drop_upload(session, upload)


def require_upload(caller: Caller, upload_id: str | None, field: str) -> None:
    if upload_id:
        if _size_if_stored(caller, upload_id) is None:
            raise InputError(_missing(upload_id), field)
        caller.required_uploads[upload_id] = field


def confirm_uploads(session: Session, caller: Caller) -> None:
    """In the transaction that stores a job: none has been deleted since it was checked."""
    for upload_id, field in caller.required_uploads.items():
        if not session.get(StoredUpload, (caller.project, upload_id)):
            raise InputError(_missing(upload_id), field)


def _size_if_stored(caller: Caller, upload_id: str) -> int | None:
    """Asking renews it, since whoever asks is about to use it."""
    ours = update(StoredUpload).filter_by(project_id=caller.project, id=upload_id)
    with caller.database.write() as session:
        known = session.scalar(ours.values(used_at=now(session)).returning(StoredUpload.id))
    return caller.store.size(upload_key(upload_id)) if known else None


def _store(caller: Caller, upload: Upload, file: IO[bytes]) -> None:
    patiently(partial(_reserve, caller, upload), seconds=5)
    caller.store.put(upload_key(upload.id), file)
    with caller.database.write() as session:
        if deleted := not session.get(StoredUpload, (caller.project, upload.id)):
            garbage.discard(session, caller.project, upload_key(upload.id))
    if deleted:
        raise UnavailableError("The upload was deleted while it was being stored. Send it again.")


def _refuse_early(caller: Caller, size: int) -> None:
    """Before the bytes are sent, unless they may be those of an upload that is there."""
    same_size = select(StoredUpload.id).filter_by(project_id=caller.project, size=size).limit(1)
    with caller.database.read() as session:
        if size <= caller.settings.max_upload_bytes and not session.scalar(same_size):
            require_upload_room(session, caller, size)


def _reserve(caller: Caller, upload: Upload) -> None:
    project = caller.project
    with caller.database.write() as session:
        if not session.get(StoredUpload, (project, upload.id)):
            require_upload_room(session, caller, upload.size)
        garbage.rescue(session, project, upload_key(upload.id))
        session.merge(StoredUpload(project_id=project, used_at=now(session), **dict(upload)))


def _missing(upload_id: str) -> str:
    return f"There is no upload {upload_id}."
