"""A cookie with which a browser can read, since images and downloads cannot carry a header.

It is not the key: it expires, it ends when its key is revoked, and only a GET accepts it.
"""

import hmac
import re
import time

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool

from invarlab_core.db.schema import DEFAULT_PROJECT, ApiKey
from invarlab_core.settings import KEY_PREFIX
from invarlab_gateway.context import Authenticated, Caller, Installation, bearer

SESSION_SECONDS = 2 * 3600

_TOKEN = re.compile(r"([0-9a-f]*)\.([0-9]{1,12})\.([0-9a-f]{64})")

router = APIRouter(prefix="/session", tags=["session"])


@router.post("", status_code=204, dependencies=[Depends(bearer)])
async def begin_session(request: Request, response: Response, caller: Authenticated) -> None:
    """Set a cookie that stands in for the key in a browser's GET requests, for two hours."""
    credentials = await bearer(request)
    key = credentials.credentials if credentials else ""
    key_id = key.removeprefix(KEY_PREFIX).partition("_")[0] if key.startswith(KEY_PREFIX) else ""
    expiry = str(int(time.time()) + SESSION_SECONDS)
    if signed := await run_in_threadpool(_sign, caller, key_id, expiry):
        response.set_cookie(
            _cookie_name(request),
            f"{key_id}.{expiry}.{signed[1]}",
            path="/v1",
            # Behind a proxy, only the browser knows whether it speaks HTTPS.
            secure=request.headers.get("origin", str(request.url)).startswith("https:"),
            httponly=True,
            samesite="strict",
        )


@router.delete("", status_code=204)
async def end_session(request: Request, response: Response) -> None:
    """Remove that cookie."""
    response.delete_cookie(_cookie_name(request), path="/v1", httponly=True, samesite="strict")


async def resume_session(request: Request) -> None:
    """Lets a valid cookie name the caller, before `authenticate` asks for the key."""
    token = _TOKEN.fullmatch(request.cookies.get(_cookie_name(request), ""))
    # Another port of this host is the same site, but not the same origin.
    is_ours = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    if token and is_ours and request.method == "GET" and "authorization" not in request.headers:
        installation: Installation = request.app.state.installation
        key_id, expiry, signature = token.groups()
        signed = await run_in_threadpool(_sign, installation, key_id, expiry)
        if signed and hmac.compare_digest(signed[1], signature) and int(expiry) > time.time():
            request.state.caller = Caller(**vars(installation), project=signed[0])


def _sign(installation: Installation, key_id: str, expiry: str) -> tuple[str, str] | None:
    """The project and the signature, while the key is valid. The configured key has no id."""
    settings = installation.settings
    project, secret = DEFAULT_PROJECT, settings.api_key.get_secret_value()
    if key_id:
        with installation.database.read() as session:
            row = session.get(ApiKey, key_id)
        if row is None or row.revoked_at:
            return None
        project, secret = row.project_id, row.sha256
    elif not secret or secret.startswith(KEY_PREFIX):
        return None
    # With the service token in it, a copy of the database is not enough to forge one.
    secret += settings.service_token.get_secret_value()
    return project, hmac.new(secret.encode(), f"{key_id}.{expiry}".encode(), "sha256").hexdigest()


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two servers on one host need two names."""
    port = re.search(r":([0-9]+)$", request.headers.get("host", ""))
    return f"invarlab_session_{port[1]}" if port else "invarlab_session"
