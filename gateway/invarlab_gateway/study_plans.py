"""Checking a study as far as the gateway can, and what its first step is then told."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import ValidationError

from invarlab_core.db.schema import JobKind
from invarlab_core.errors import InputError
from invarlab_core.jobs.graph import StepPlan
from invarlab_core.specs.checks import require_within
from invarlab_core.specs.documents import describe_errors, field_errors
from invarlab_core.specs.image_sets import Transformed
from invarlab_core.specs.models import ModelSpec
from invarlab_core.specs.pattern_study import PatternStudySpec
from invarlab_core.specs.population_design import check_population, check_readout_bytes
from invarlab_core.specs.stimulus_sets import Design
from invarlab_core.specs.studies import RECORDING_KEYS, PopulationSpec, StudySpec
from invarlab_core.specs.sweeps import labels_text
from invarlab_core.specs.unit_design import Layers, fit_study
from invarlab_core.specs.unit_layers import check_response_bytes, choose_layers
from invarlab_core.specs.unit_study import UnitStudySpec
from invarlab_gateway.collections import contents_of, find_collection
from invarlab_gateway.context import Caller
from invarlab_gateway.imports import Imported, find_import, then_plan
from invarlab_gateway.models import checked_layers, resolved
from invarlab_gateway.stimulus_sets import find_stimuli
from invarlab_gateway.uploads import require_upload
from invarlab_proto.models import layers_of


@dataclass(frozen=True)
class Plan:
    kind: str
    params: dict[str, Any]
    imports: list[Imported]

    def first_steps(self, job_id: str) -> list[StepPlan]:
        return then_plan(self.kind, self.params, self.imports, job_id)


def checked(caller: Caller, spec: StudySpec) -> tuple[StudySpec, Plan]:
    """The spec with models' ids resolved, and its plan."""
    spec = _with_models_resolved(caller, spec)
    variants = spec.variants()
    n_networks = sum(len(model.seeds) for each in variants for model in each.spec.models)
    require_within(n_networks, "networks", caller.settings, "max_networks")
    if not spec.is_swept:
        return spec, _plan(caller, spec)
    entries, imports = [], []
    for variant in variants:
        try:
            plan = _plan(caller, _with_models_resolved(caller, variant.spec))
        except InputError as error:
            field = "models" if (error.field or "").startswith("models") else error.field
            raise InputError(f"With {labels_text(variant.labels)}: {error}", field) from error
        imports += plan.imports
        described = {"labels": variant.labels, "model": variant.model}
        entries.append(described | {"kind": plan.kind, "params": plan.params})
    params = {"spec": spec.model_dump(mode="json"), "variants": entries}
    return spec, Plan("plan_sweep", params, imports)


def _with_models_resolved(caller: Caller, spec: StudySpec) -> StudySpec:
    require_within(len(spec.models), "networks", caller.settings, "max_networks")
    models = [resolved(caller, model, f"models[{at}]") for at, model in enumerate(spec.models)]
    if models == spec.models:
        return spec
    try:
        return spec.model_validate(spec.model_dump() | {"models": [m.model_dump() for m in models]})
    except ValidationError as error:
        raise InputError(describe_errors(field_errors(error.errors()))) from error


def _plan(caller: Caller, spec: StudySpec) -> Plan:
    return _unit(caller, spec) if isinstance(spec, UnitStudySpec) else _population(caller, spec)


def _unit(caller: Caller, spec: UnitStudySpec) -> Plan:
    require_upload(caller, spec.stimuli.background.photograph, "stimuli.background.photograph")
    recordings = _recordings(caller, spec, "recordings")
    params: dict[str, Any] = {"spec": spec.model_dump(mode="json")}
    params["recordings"] = [each.step.key for each in recordings]
    if not spec.collection:
        return Plan("plan_unit_study", params, recordings)
    collection = find_collection(caller, spec.collection)
    # Ready-made images are fitted by the plan, which reads their manifest.
    contents = None if spec.factor else contents_of(collection)
    design = contents and fit_study(spec, contents, caller.settings)
    for place, model in enumerate(spec.models):
        layers = choose_layers(spec, model, partial(_layers, caller, model, place))
        if contents and design:
            check_response_bytes(design, contents, layers, caller.settings)
    params["import_step"] = collection.step.key
    return Plan("plan_unit_study", params, [collection, *recordings])


def _layers(caller: Caller, model: ModelSpec, place: int, selectors: list[str]) -> Layers:
    return layers_of(checked_layers(caller, model, selectors, place))


def _recordings(caller: Caller, spec: StudySpec, key: str) -> list[Imported]:
    return [
        find_import(caller, JobKind.RECORDING, each, f"{key}[{at}]", "Give a recording's id.")
        for at, each in enumerate(getattr(spec, key, []))
    ]


def _population(caller: Caller, spec: PopulationSpec) -> Plan:
    params: dict[str, Any] = {"spec": spec.model_dump(mode="json"), "recordings": {}}
    imports, n_images = [], 0
    if shown := _stimuli(caller, spec):
        collection, design = shown
        imports.append(collection)
        if isinstance(spec, PatternStudySpec) and isinstance(design, Transformed):
            params["spec"]["transform"] = design.transform
        params |= {"import_step": collection.step.key, "design": design.model_dump(mode="json")}
        if contents := contents_of(collection):
            n_images = check_population(spec, design, contents, caller.settings)
    for key in RECORDING_KEYS:
        recordings = _recordings(caller, spec, key)
        imports += recordings
        params["recordings"][key] = [each.step.key for each in recordings]
    if isinstance(spec, PatternStudySpec) and not shown:
        _check_reference(spec, imports)
    for place, model in enumerate(spec.models):
        found = checked_layers(caller, model, model.layers or spec.layers, place)
        check_readout_bytes(spec, layers_of(found), n_images, caller.settings)
    return Plan("plan_population_study", params, imports)


def _check_reference(spec: PatternStudySpec, recordings: list[Imported]) -> None:
    """Without stimuli the levels are the recordings', and a summary lists them if they are few."""
    for summary in filter(None, (each.summary for each in recordings)):
        if 0 < summary["n_levels"] == len(summary["levels"]):
            try:
                spec.test_level_among(summary["levels"])
            except ValueError as error:
                raise InputError(str(error), "reference") from error


def _stimuli(caller: Caller, spec: PopulationSpec) -> tuple[Imported, Design] | None:
    if isinstance(spec, PatternStudySpec) and spec.collection:
        design = Transformed(transform=spec.transform, **dict(spec.presentation))
        return find_collection(caller, spec.collection), design
    return find_stimuli(caller, spec.stimuli, spec.fit) if spec.stimuli else None
