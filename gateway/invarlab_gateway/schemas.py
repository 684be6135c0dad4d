"""JSON Schemas of a study. Like /openapi.json they need no key, so an editor can fetch them."""

from typing import Any

from fastapi import APIRouter

from invarlab_core.specs.json_schema import study_schema

router = APIRouter(prefix="/schemas")


@router.get("/study.json")
def get_schema_of_requests() -> dict[str, Any]:
    """Of the body of `POST /v1/studies`."""
    return study_schema(with_paths=False)


@router.get("/spec-file.json")
def get_schema_of_spec_files() -> dict[str, Any]:
    """Of the files that `invarlab run` takes, in which paths may stand for ids."""
    return study_schema(with_paths=True)
