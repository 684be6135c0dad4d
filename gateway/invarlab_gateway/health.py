"""Probes and metrics. They need no key, and say nothing of any project."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import func, select

from invarlab_core.db.schema import Project
from invarlab_core.errors import UnavailableError
from invarlab_core.jobs.queue import job_checks
from invarlab_core.monitor import Readiness
from invarlab_core.settings import Settings
from invarlab_gateway import doctor, schemas
from invarlab_gateway.context import Installation
from invarlab_proto.rpc import calling

Dependency = Literal["database", "store", "broker", "renderer", "features"]

router = APIRouter(tags=["health"])
router.include_router(doctor.router)
router.include_router(schemas.router)


def watch_dependencies(installation: Installation) -> Readiness:
    settings = installation.settings
    services = {"renderer": settings.renderer_address, "features": settings.features_address}
    return Readiness(
        job_checks(installation.database, installation.queue, settings)
        | {name: partial(_reach, name, address, settings) for name, address in services.items()}
    )


def _reach(service: str, address: str, settings: Settings) -> None:
    with calling(f"{service} service", address, settings, wait_seconds=0):
        pass


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "alive"}


@router.get("/readyz")
async def is_ready(
    request: Request, exclude: Annotated[tuple[Dependency, ...], Query()] = ()
) -> dict[str, str]:
    """503 unless every dependency answers, apart from those that are excluded."""
    readiness: Readiness = request.app.state.readiness
    if missing := [name for name in readiness.missing() if name not in exclude]:
        raise UnavailableError(f"Waiting for: {', '.join(missing)}.")
    return {"status": "ready"}


@router.get("/metrics", response_class=Response)
def get_metrics(request: Request) -> Response:
    """Only the version once there are several projects, since load shows what the others do."""
    installation: Installation = request.app.state.installation
    with installation.database.read() as session:
        is_shared = session.execute(select(func.count(Project.id))).scalar_one() > 1
    registry = request.app.state.metrics.registry
    shown = registry.restricted_registry(["invarlab_build_info"]) if is_shared else registry
    return Response(generate_latest(shown), media_type=CONTENT_TYPE_LATEST)
