"""The routes that serve a finished job's tables and artifacts."""

import mimetypes
from collections.abc import Callable, Mapping
from typing import Annotated, TypeVar

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from sqlalchemy.orm import Session

from invarlab_core.db.schema import WITH_RESULTS, Job, JobKind
from invarlab_core.results import Cell, job_artifacts, job_tables
from invarlab_gateway.bodies import streaming
from invarlab_gateway.context import Authenticated, Caller
from invarlab_gateway.jobs.service import find_job
from invarlab_gateway.jobs.views import Page
from invarlab_gateway.streams import INERT, stored_file
from invarlab_gateway.table_formats import FORMATS

Named = TypeVar("Named")
Finder = Callable[[Session, str, str | None], dict[str, Named]]


class TableEntry(BaseModel):
    name: str
    columns: list[str]
    n_rows: int


class ArtifactEntry(BaseModel):
    name: str
    size: int


def add_result_routes(router: APIRouter, kind: JobKind) -> None:
    @router.get("/{job_id}/tables")
    def list_tables(job_id: str, caller: Authenticated) -> list[TableEntry]:
        tables = _results(job_tables, caller, kind, job_id).values()
        return [TableEntry.model_validate(table, from_attributes=True) for table in tables]

    for suffix in FORMATS:
        _add_table_route(router, kind, suffix)

    @router.get("/{job_id}/tables/{name}")
    def get_table(
        job_id: str,
        name: str,
        request: Request,
        caller: Authenticated,
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    ) -> Page[dict[str, Cell]]:
        table, end = result(job_tables, caller, kind, job_id, name), offset + limit
        rows = table.rows(caller.database, offset, end)
        return Page(
            items=[dict(zip(table.columns, row, strict=True)) for row in rows],
            next=f"{request.url.path}?offset={end}&limit={limit}" if end < table.n_rows else None,
        )

    @router.get("/{job_id}/artifacts")
    def list_artifacts(job_id: str, caller: Authenticated) -> list[ArtifactEntry]:
        artifacts = _results(job_artifacts, caller, kind, job_id)
        return [ArtifactEntry(name=name, size=each.size) for name, each in artifacts.items()]

    @router.get("/{job_id}/artifacts/{name:path}", **streaming("*/*"))
    def get_artifact(
        job_id: str, name: str, request: Request, caller: Authenticated
    ) -> StreamingResponse:
        """With a `Range`, a download that broke off goes on."""
        return artifact_response(caller, kind, job_id, name, request.headers)


def _add_table_route(router: APIRouter, kind: JobKind, suffix: str) -> None:
    media_type, write = FORMATS[suffix]

    @router.get(
        f"/{{job_id}}/tables/{{name}}.{suffix}",
        name=f"get_table_as_{suffix}",
        **streaming(media_type),
    )
    def get_whole_table(job_id: str, name: str, caller: Authenticated) -> StreamingResponse:
        table = result(job_tables, caller, kind, job_id, name)
        chunks = write(table, table.blocks(caller.database))
        return StreamingResponse(chunks, media_type=media_type, headers=INERT)


def artifact_response(
    caller: Caller, kind: JobKind, job_id: str, name: str, asked: Mapping[str, str] | None = None
) -> StreamingResponse:
    artifact = result(job_artifacts, caller, kind, job_id, name)
    media_type = mimetypes.guess_type(name)[0]
    return stored_file(caller.store, artifact.store_key, artifact.size, media_type, asked or {})


def job_with_results(session: Session, project: str, kind: JobKind, job_id: str) -> Job:
    """A table that lacks some networks looks whole, so nothing is served before the end."""
    job = find_job(session, project, kind, job_id)
    if job.state not in WITH_RESULTS:
        raise HTTPException(409, f"There are no results: its state is {job.state}.")
    return job


def result(find: Finder[Named], caller: Caller, kind: JobKind, job_id: str, name: str) -> Named:
    # PostgreSQL refuses text with a NUL.
    if name in (found := _results(find, caller, kind, job_id, name.replace("\0", ""))):
        return found[name]
    known = ", ".join(_results(find, caller, kind, job_id))
    raise HTTPException(404, f"There is no {name!r}. There are: {known}.")


def _results(
    find: Finder[Named], caller: Caller, kind: JobKind, job_id: str, only: str | None = None
) -> dict[str, Named]:
    with caller.database.read() as session:
        return find(session, job_with_results(session, caller.project, kind, job_id).id, only)
