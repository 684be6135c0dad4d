"""Puts the REST API together."""

from importlib.metadata import version

from fastapi import Depends, FastAPI

from invarlab_core.db.database import Database
from invarlab_core.jobs.queue import celery_app
from invarlab_core.settings import Settings
from invarlab_gateway import health, nouns, pages, problems, sessions
from invarlab_gateway.context import Installation, authenticate, bearer
from invarlab_gateway.metrics import Accounting, Metrics


def create_app(settings: Settings) -> FastAPI:
    app = FastAPI(
        title="invarlab",
        summary="Does a network keep an object's identity when the object turns?",
        version=version("invarlab"),
        docs_url=None,
        redoc_url=None,
    )
    database = Database(settings.database_url, settings.lease_seconds)
    installation = app.state.installation = Installation(settings, database, celery_app(settings))
    app.state.readiness = health.watch_dependencies(installation)
    app.state.metrics = Metrics(installation, app.version)
    app.add_middleware(Accounting, metrics=app.state.metrics)
    problems.answer_with_problems(app)
    app.include_router(health.router)
    app.include_router(sessions.router)
    pages.serve_pages(app)
    for router in nouns.ROUTERS:
        app.include_router(
            router,
            prefix="/v1",
            dependencies=[Depends(bearer), Depends(sessions.resume_session), Depends(authenticate)],
            responses={"default": problems.DOCUMENTATION},
        )
    return app
