"""Collections, and how stimulus sets and studies refer to one."""

from fastapi import Request, Response

from invarlab_core import versions
from invarlab_core.db.schema import JobKind
from invarlab_core.specs.collection import CollectionSpec, CollectionSummary
from invarlab_gateway.context import Authenticated, Caller
from invarlab_gateway.imports import Imported, find_import, submit_import
from invarlab_gateway.jobs.routes import IdempotencyKey, accepted, job_router
from invarlab_gateway.jobs.views import JobStatus
from invarlab_gateway.uploads import require_upload

BUILTIN_FURNITURE = "builtin:furniture"

router = job_router(JobKind.COLLECTION, "collections")


@router.post("", status_code=202)
def create_collection(
    spec: CollectionSpec,
    request: Request,
    response: Response,
    caller: Authenticated,
    idempotency_key: IdempotencyKey = None,
) -> JobStatus:
    """Import an uploaded zip of meshes or images, or a built-in collection."""
    return accepted(submit_collection(caller, spec, idempotency_key), request, response)


def submit_collection(
    caller: Caller, spec: CollectionSpec, idempotency_key: str | None = None
) -> JobStatus:
    require_upload(caller, spec.upload, "upload")
    source = spec.model_dump(mode="json", exclude={"name"})
    params = {"spec": source, "version": versions.COLLECTIONS}
    return submit_import(caller, JobKind.COLLECTION, spec, params, idempotency_key)


def find_collection(caller: Caller, reference: str, field: str = "collection") -> Imported:
    if reference == BUILTIN_FURNITURE:
        reference = submit_collection(caller, CollectionSpec(builtin="furniture")).id
    hint = f"Give a collection's id, or {BUILTIN_FURNITURE}."
    return find_import(caller, JobKind.COLLECTION, reference, field, hint)


def contents_of(collection: Imported) -> CollectionSummary | None:
    return CollectionSummary.model_validate(collection.summary) if collection.summary else None
