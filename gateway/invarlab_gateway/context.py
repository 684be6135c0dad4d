"""What a route works with: the installation's parts, and the caller's project."""

import hmac
from dataclasses import dataclass
from typing import Annotated

from celery import Celery
from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from invarlab_core.db.database import Database
from invarlab_core.db.schema import DEFAULT_PROJECT
from invarlab_core.settings import Settings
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

    @property
    def store(self) -> Store:
        return Store(self.settings.store_url, self.project)


async def authenticate(request: Request) -> Caller:
    installation: Installation = request.app.state.installation
    credentials = await bearer(request)
    key = installation.settings.api_key.get_secret_value()
    if not (credentials and hmac.compare_digest(credentials.credentials.encode(), key.encode())):
        raise HTTPException(
            401,
            "Send a valid API key, as `Authorization: Bearer KEY`.",
            {"WWW-Authenticate": "Bearer"},
        )
    return Caller(**vars(installation), project=DEFAULT_PROJECT)


Authenticated = Annotated[Caller, Depends(authenticate)]
