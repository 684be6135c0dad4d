"""What a route works with: the installation's parts, and the caller's project."""

import hmac
from dataclasses import dataclass, field
from typing import Annotated

from celery import Celery
from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from invarlab_core import keys
from invarlab_core.db.database import Database
from invarlab_core.db.schema import DEFAULT_PROJECT
from invarlab_core.settings import KEY_PREFIX, Settings
from invarlab_core.store import Store

bearer = HTTPBearer(auto_error=False, description="The API key")


@dataclass(frozen=True)
class Installation:
    settings: Settings
    database: Database
    queue: Celery


@dataclass(frozen=True)
class Caller(Installation):
    project: str
    required_uploads: dict[str, str] = field(default_factory=dict)
    """The field that named each upload which this request has relied on."""

    @property
    def store(self) -> Store:
        return Store(self.settings.store_url, self.project)


async def authenticate(request: Request) -> Caller:
    if not hasattr(request.state, "caller"):
        installation: Installation = request.app.state.installation
        credentials = await bearer(request)
        project = credentials and await project_of(credentials.credentials, installation)
        if not project:
            raise HTTPException(
                401,
                "Send a valid API key, as `Authorization: Bearer KEY`.",
                {"WWW-Authenticate": "Bearer"},
            )
        request.state.caller = Caller(**vars(installation), project=project)
    caller: Caller = request.state.caller
    return caller


async def project_of(key: str, installation: Installation) -> str | None:
    def look_up() -> str | None:
        with installation.database.read() as session:
            return keys.project_of(session, key)

    # A key that was made is the database's to judge, even if it is also the configured one.
    if key.startswith(KEY_PREFIX):
        return await run_in_threadpool(look_up)
    configured = installation.settings.api_key.get_secret_value()
    matches = configured and hmac.compare_digest(key.encode(), configured.encode())
    return DEFAULT_PROJECT if matches else None


Authenticated = Annotated[Caller, Depends(authenticate)]
