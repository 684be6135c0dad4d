"""Collections, and how stimulus sets and studies refer to one."""

from invarlab_core import versions
from invarlab_core.db.schema import JobKind
from invarlab_core.specs.collection import CollectionSpec, CollectionSummary
from invarlab_gateway.context import Caller
from invarlab_gateway.imports import Imported, find_import, import_steps
from invarlab_gateway.jobs.routes import Submission, job_router
from invarlab_gateway.jobs.service import FirstSteps, submit
from invarlab_gateway.jobs.views import JobStatus
from invarlab_gateway.uploads import require_upload

BUILTIN_FURNITURE = "builtin:furniture"

router = job_router(JobKind.COLLECTION, "collections")


@router.post("", status_code=202)
def create_collection(spec: CollectionSpec, submission: Submission) -> JobStatus:
    """Import an uploaded zip of meshes or images, or a built-in collection."""
    return submission.accept(JobKind.COLLECTION, spec, _steps(submission.caller, spec))


def submit_collection(caller: Caller, spec: CollectionSpec) -> str:
    """For a job that brings its own. It gives the id."""
    return submit(caller, JobKind.COLLECTION, spec, _steps(caller, spec))[0]


def _steps(caller: Caller, spec: CollectionSpec) -> FirstSteps:
    require_upload(caller, spec.upload, "upload")
    source = spec.model_dump(mode="json", exclude={"name"})
    return import_steps(JobKind.COLLECTION, {"spec": source, "version": versions.COLLECTIONS})


def find_collection(caller: Caller, reference: str, field: str = "collection") -> Imported:
    if reference == BUILTIN_FURNITURE:
        reference = submit_collection(caller, CollectionSpec(builtin="furniture"))
    hint = f"Give a collection's id, or {BUILTIN_FURNITURE}."
    return find_import(caller, JobKind.COLLECTION, reference, field, hint)


def contents_of(collection: Imported) -> CollectionSummary | None:
    return CollectionSummary.model_validate(collection.summary) if collection.summary else None
