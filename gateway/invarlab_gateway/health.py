"""Probes and metrics. They need no key, and say nothing of any project."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest
from sqlalchemy import func, select

from invarlab_core.db.schema import UNFINISHED, CacheEntry, Project, Step
from invarlab_gateway.context import Installation
from invarlab_proto.rpc import calling

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "alive"}


@router.get("/readyz")
def is_ready(request: Request) -> dict[str, str]:
    """503 unless the database, the renderer and the feature service all answer."""
    installation: Installation = request.app.state.installation
    settings = installation.settings
    with installation.database.read() as session:
        session.execute(select(Project).limit(1))
    with (
        calling("renderer", settings.renderer_address, settings, wait_seconds=1),
        calling("feature service", settings.features_address, settings, wait_seconds=1),
    ):
        return {"status": "ready"}


@router.get("/metrics", response_class=Response)
def get_metrics(request: Request) -> Response:
    installation: Installation = request.app.state.installation
    registry = CollectorRegistry()
    steps = Gauge("invarlab_steps", "Unfinished steps", ["state"], registry=registry)
    cache = Gauge("invarlab_cache_bytes", "Cached stimuli and responses", registry=registry)
    with installation.database.read() as session:
        for state in UNFINISHED:
            steps.labels(state).set(
                session.scalar(select(func.count()).where(Step.state == state)) or 0
            )
        cache.set(session.scalar(select(func.sum(CacheEntry.size))) or 0)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
