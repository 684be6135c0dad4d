"""Every error as an RFC 9457 problem document."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from invarlab_core.errors import InputError, UnavailableError
from invarlab_core.logs import with_cause
from invarlab_core.specs.documents import describe_errors, field_errors
from invarlab_proto.rpc import CallFailedError

MEDIA_TYPE = "application/problem+json"

log = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[dict[str, str]] = Field([], description="Each has a `field` and a `detail`")


DOCUMENTATION: dict[str, Any] = {
    "description": "An RFC 9457 problem",
    "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
}


def _problem(
    status: int,
    detail: str,
    errors: list[dict[str, str]] | None = None,
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    body = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail,
        errors=errors or [],
    )
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    def http_error(_: Request, error: HTTPException) -> JSONResponse:
        return _problem(error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(RequestValidationError)
    def invalid_request(_: Request, error: RequestValidationError) -> JSONResponse:
        # A location starts with "body" or "query".
        errors = field_errors({**each, "loc": each["loc"][1:]} for each in error.errors())
        return _problem(422, describe_errors(errors), errors)

    @app.exception_handler(InputError)
    def bad_input(_: Request, error: InputError) -> JSONResponse:
        errors = [{"field": error.field, "detail": str(error)}] if error.field else []
        return _problem(422, describe_errors(errors) or str(error), errors)

    @app.exception_handler(UnavailableError)
    @app.exception_handler(CallFailedError)
    async def away(_: Request, error: Exception) -> JSONResponse:
        if error.__cause__:
            log.warning("%s", with_cause(error))
        return _problem(503, str(error), headers={"Retry-After": "5"})

    @app.exception_handler(ClientDisconnect)
    def abandoned(_: Request, _error: ClientDisconnect) -> JSONResponse:
        return _problem(400, "The body ended early.")

    @app.exception_handler(Exception)
    def unexpected(_: Request, _error: Exception) -> JSONResponse:
        return _problem(500, "The gateway failed; its log has the cause.")
