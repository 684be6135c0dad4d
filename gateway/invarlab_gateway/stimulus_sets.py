"""Stimulus sets: rendered from a collection, or uploaded as they are."""

from functools import partial
from typing import Annotated

from fastapi import Body

from invarlab_core.db.schema import JobKind
from invarlab_core.errors import InputError
from invarlab_core.specs.collection import CollectionSpec
from invarlab_core.specs.image_sets import AsTheyAre, Fit
from invarlab_core.specs.stimuli import StimulusSetSpec
from invarlab_core.specs.stimulus_sets import (
    AnySetSpec,
    Design,
    ReadyMadeSetSpec,
    count_images,
    design_of,
)
from invarlab_gateway.collections import contents_of, find_collection, submit_collection
from invarlab_gateway.context import Caller
from invarlab_gateway.imports import Imported, find_import, then_plan
from invarlab_gateway.jobs.results import add_result_routes
from invarlab_gateway.jobs.routes import Submission, job_router
from invarlab_gateway.jobs.service import job_or_none
from invarlab_gateway.jobs.views import JobStatus
from invarlab_gateway.uploads import require_upload

router = job_router(JobKind.STIMULUS_SET, "stimulus-sets")
add_result_routes(router, JobKind.STIMULUS_SET)


@router.post("", status_code=202)
def create_stimulus_set(spec: Annotated[AnySetSpec, Body()], submission: Submission) -> JobStatus:
    """Render views of meshes, transform objects, or take images as they are."""
    caller = submission.caller
    if isinstance(spec, StimulusSetSpec):
        require_upload(caller, spec.recipe.background.photograph, "recipe.background.photograph")
    reference = spec.collection
    if isinstance(spec, ReadyMadeSetSpec) and spec.upload:
        reference = submit_collection(caller, CollectionSpec(name=spec.name, upload=spec.upload))
    collection = find_collection(caller, str(reference))
    design = design_of(spec.model_dump(mode="json"))
    if contents := contents_of(collection):
        count_images(design, contents, caller.settings)
    params = {"import_step": collection.step.key, "design": design.model_dump(mode="json")}
    steps = partial(then_plan, "plan_stimulus_set", params, [collection])
    return submission.accept(JobKind.STIMULUS_SET, spec, steps)


def find_stimuli(caller: Caller, reference: str, fit: Fit) -> tuple[Imported, Design]:
    """What `stimuli` names in a study: a stimulus set, or a collection to show as it is."""
    with caller.database.read() as session:
        is_set = job_or_none(session, caller.project, JobKind.STIMULUS_SET, reference)
    if not is_set:
        return find_collection(caller, reference, "stimuli"), AsTheyAre(fit=fit)
    if fit != "stretch":
        raise InputError("A stimulus set has its own `fit`; give it when you make the set.", "fit")
    found = find_import(caller, JobKind.STIMULUS_SET, reference, "stimuli", "")
    # A set's first step is its collection's import.
    return Imported(found.spec, found.step, None), design_of(found.spec)
