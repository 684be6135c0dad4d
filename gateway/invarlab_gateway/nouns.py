"""The routers of what users submit."""

from invarlab_core.db.schema import JobKind
from invarlab_gateway import (
    collections,
    inspections,
    models,
    recordings,
    stimulus_sets,
    studies,
    uploads,
)
from invarlab_gateway.images import image_router

ROUTERS = [
    *(noun.router for noun in (uploads, collections, stimulus_sets, models, recordings, studies)),
    studies.dry_runs,
    inspections.router,
    image_router(JobKind.STIMULUS_SET, "stimulus-sets"),
    image_router(JobKind.STUDY, "studies"),
]
