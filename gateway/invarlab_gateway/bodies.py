"""Bodies: requests bounded in size, specs in YAML or JSON, and streamed answers."""

from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute

from invarlab_core.settings import Limits
from invarlab_core.specs.documents import parse_spec
from invarlab_gateway.context import authenticate


async def bounded_body(request: Request, limits: Limits, setting: str) -> AsyncIterator[bytes]:
    limit, received = getattr(limits, setting), 0
    too_large = HTTPException(
        413, f"The body is larger than the limit of {limit:,} bytes (INVARLAB_{setting.upper()})."
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():
        received += len(chunk)
        if received > limit:
            raise too_large
        yield chunk


def streaming(media_type: str) -> dict[str, Any]:
    """A route's arguments that tell OpenAPI what it streams."""
    return {"response_class": StreamingResponse, "responses": {200: {"content": {media_type: {}}}}}


class _ParsedRequest(Request):
    """Shows FastAPI a parsed spec as if it had come as JSON."""

    def __init__(self, request: Request, text: bytes, document: dict[str, Any]) -> None:
        headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._text, self._document = text, document

    async def body(self) -> bytes:
        return self._text

    async def json(self) -> dict[str, Any]:
        return self._document


class SpecRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_spec(request: Request) -> Response:
            limits = (await authenticate(request)).settings
            text = b"".join(
                [part async for part in bounded_body(request, limits, "max_spec_bytes")]
            )
            is_json = "json" in request.headers.get("content-type", "")
            document = await run_in_threadpool(parse_spec, text, is_json)
            return await handle(_ParsedRequest(request, text, document))

        return handle_spec if self.body_field else handle
