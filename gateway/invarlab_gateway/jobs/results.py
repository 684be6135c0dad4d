"""The routes that serve a finished job's tables and artifacts."""

import csv
import io
import mimetypes
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from typing import Annotated, TypeVar

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from sqlalchemy.orm import Session

from invarlab_core.db.schema import WITH_RESULTS, JobKind
from invarlab_core.results import Cell, artifacts_of, columns_of, rows_of, table_parts
from invarlab_gateway.bodies import streaming
from invarlab_gateway.context import Authenticated, Caller
from invarlab_gateway.jobs.service import find_job
from invarlab_gateway.jobs.views import Page

Named = TypeVar("Named")

# Artifacts hold users' text, so a browser may show them but never run anything.
_INERT = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}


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
        tables = _results(table_parts, caller, kind, job_id)
        return [
            TableEntry(name=name, columns=columns_of(parts), n_rows=sum(p.n_rows for p in parts))
            for name, parts in tables.items()
        ]

    @router.get("/{job_id}/tables/{name}.csv", **streaming("text/csv"))
    def get_table_as_csv(job_id: str, name: str, caller: Authenticated) -> StreamingResponse:
        parts = _named(_results(table_parts, caller, kind, job_id), name)
        lines = _csv(columns_of(parts), rows_of(caller.database, parts))
        return StreamingResponse(lines, media_type="text/csv", headers=_INERT)

    @router.get("/{job_id}/tables/{name}")
    def get_table(
        job_id: str,
        name: str,
        request: Request,
        caller: Authenticated,
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    ) -> Page[dict[str, Cell]]:
        parts = _named(_results(table_parts, caller, kind, job_id), name)
        columns, end = columns_of(parts), offset + limit
        rows = islice(rows_of(caller.database, parts, offset), limit)
        more = end < sum(part.n_rows for part in parts)
        return Page(
            items=[dict(zip(columns, row, strict=True)) for row in rows],
            next=f"{request.url.path}?offset={end}&limit={limit}" if more else None,
        )

    @router.get("/{job_id}/artifacts")
    def list_artifacts(job_id: str, caller: Authenticated) -> list[ArtifactEntry]:
        artifacts = _results(artifacts_of, caller, kind, job_id)
        return [ArtifactEntry(name=name, size=each.size) for name, each in artifacts.items()]

    @router.get("/{job_id}/artifacts/{name:path}", **streaming("*/*"))
    def get_artifact(job_id: str, name: str, caller: Authenticated) -> StreamingResponse:
        return artifact_response(caller, kind, job_id, name)


def artifact_response(caller: Caller, kind: JobKind, job_id: str, name: str) -> StreamingResponse:
    artifact = _named(_results(artifacts_of, caller, kind, job_id), name)
    return StreamingResponse(
        caller.store.stream(artifact.store_key),
        media_type=mimetypes.guess_type(name)[0],
        headers=_INERT | {"Content-Length": str(artifact.size)},
    )


def _results(
    find: Callable[[Session, str], dict[str, Named]], caller: Caller, kind: JobKind, job_id: str
) -> dict[str, Named]:
    """A table that lacks some networks looks whole, so nothing is served before the end."""
    with caller.database.read() as session:
        job = find_job(session, caller.project, kind, job_id)
        if job.state not in WITH_RESULTS:
            raise HTTPException(409, f"There are no results: its state is {job.state}.")
        return find(session, job.id)


def _named(results: Mapping[str, Named], name: str) -> Named:
    if name not in results:
        raise HTTPException(404, f"There is no {name!r}. There are: {', '.join(results)}.")
    return results[name]


def _csv(columns: list[str], rows: Iterator[list[Cell]]) -> Iterator[str]:
    header: list[Cell] = [*columns]
    lines = ([_as_text(cell) for cell in row] for row in chain([header], rows))
    while batch := list(islice(lines, 5000)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(batch)
        yield text.getvalue()


def _as_text(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
