"""Uploads: bytes, named by their SHA-256, that a collection or a recipe then refers to."""

import hashlib
import tempfile

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from invarlab_core.errors import InputError
from invarlab_core.specs.base import Sha256
from invarlab_core.store import upload_key
from invarlab_gateway.bodies import bounded_body
from invarlab_gateway.context import Authenticated, Caller

router = APIRouter(prefix="/uploads", tags=["uploads"])

_RAW_BODY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class Upload(BaseModel):
    id: str = Field(description="The SHA-256 of the bytes")
    size: int


@router.post("", status_code=201, openapi_extra={"requestBody": {"content": _RAW_BODY}})
async def create_upload(request: Request, response: Response, caller: Authenticated) -> Upload:
    """Store the request's body: a zip of meshes, or a photograph."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file's bytes as the body, not as a form.")
    digest = hashlib.sha256()
    with tempfile.TemporaryFile(dir=caller.settings.scratch) as file:

        def take(chunk: bytes) -> None:
            digest.update(chunk)
            file.write(chunk)

        async for chunk in bounded_body(request, caller.settings, "max_upload_bytes"):
            await run_in_threadpool(take, chunk)
        upload = Upload(id=digest.hexdigest(), size=file.tell())
        if not upload.size:
            raise InputError("The upload is empty.")
        file.seek(0)
        await run_in_threadpool(caller.store.put, upload_key(upload.id), file)
    response.headers["Location"] = f"{request.url.path}/{upload.id}"
    return upload


@router.get("/{upload_id}")
def get_upload(upload_id: Sha256, caller: Authenticated) -> Upload:
    """Ask whether the server has these bytes, before sending them."""
    size = caller.store.size(upload_key(upload_id))
    if size is None:
        raise HTTPException(404, f"There is no upload {upload_id}.")
    return Upload(id=upload_id, size=size)


def require_upload(caller: Caller, upload_id: str | None, field: str) -> None:
    if upload_id and caller.store.size(upload_key(upload_id)) is None:
        raise InputError(f"There is no upload {upload_id}.", field)
