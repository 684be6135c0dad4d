"""The first step of a job, which lays out the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import product

from google.protobuf.json_format import MessageToDict

from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.stimuli import StimulusSet
from invarlab_analysis.studies.tasks import (
    FeatureComparisonTask,
    FeatureImageTask,
    NetworkIdentity,
    NetworkTask,
    PixelClusteringTask,
    PixelTask,
    SummaryTask,
    Task,
)
from invarlab_core.jobs.graph import StepPlan
from invarlab_core.specs.checks import check_stimulus_set
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.unit_design import (
    Layers,
    UnitDesign,
    check_layers,
    check_response_bytes,
    fit_study,
)
from invarlab_core.specs.unit_study import UnitStudySpec
from invarlab_proto.models import describe_networks, layers_of

# Rough seconds per image, for the progress bar.
RENDER_COST, PIXEL_COST, NETWORK_COST, PROBE_COST, EMBEDDING_COST = 4e-4, 4e-5, 1.4e-3, 2e-4, 3e-3

Sets = dict[str, StimulusSet]


class _Collection:
    def __init__(self, run: StepRun) -> None:
        imported = run.result_of(run.params["import_step"])
        self.summary = CollectionSummary.model_validate(imported["summary"])
        self._prefix = imported["prefix"]

    def stimuli(self, design: StimulusDesign) -> StimulusSet:
        fingerprint = self.summary.fingerprint
        return StimulusSet(fingerprint=fingerprint, collection_prefix=self._prefix, design=design)


def plan_stimulus_set(run: StepRun) -> Outcome:
    collection = _Collection(run)
    fields = {name: value for name, value in run.params["spec"].items() if name != "collection"}
    design = StimulusDesign.model_validate(fields)
    check_stimulus_set(design, collection.summary, run.settings)
    return Outcome(next_steps=[_stimulus_step(collection.stimuli(design))])


def plan_unit_study(run: StepRun) -> Outcome:
    collection = _Collection(run)
    spec = UnitStudySpec.model_validate(run.params["spec"])
    design = fit_study(spec, collection.summary, run.settings)
    networks, layers = _networks(run, design)
    steps: list[StepPlan] = []
    stimuli: list[StimulusSet] = []
    for seed in spec.stimuli.seed:
        sets = {name: collection.stimuli(each) for name, each in design.stimulus_sets(seed).items()}
        stimuli += sets.values()
        which = f" (stimulus seed {seed})" if len(spec.stimuli.seed) > 1 else ""
        for step in _steps(design, sets, networks, layers):
            steps.append(replace(step, label=step.label + which))
    summary = SummaryTask(
        design=design,
        collection=collection.summary,
        networks=networks,
        layers=layers,
        stimuli=stimuli,
        inputs=[step.key for step in steps],
        invarlab_version=version("invarlab"),
    )
    last = _step("summary", "report", summary, 3, stimuli)
    return Outcome(next_steps=[*steps, replace(last, inputs=summary.inputs)])


def _networks(run: StepRun, design: UnitDesign) -> tuple[list[NetworkIdentity], dict[str, Layers]]:
    networks, layers = [], {}
    for model in design.spec.models:
        descriptions = describe_networks(model, model.seeds, run.settings, wait_seconds=60)
        layers[model.name] = layers_of(descriptions[0])
        check_layers(design.spec, layers[model.name], descriptions[0].preprocessing.size)
        check_response_bytes(design, layers[model.name], run.settings)
        networks += [
            NetworkIdentity(
                model=model.name,
                weights=model.weights,
                seed=seed,
                weights_hash=description.weights_hash,
                runtime=MessageToDict(description.runtime, preserving_proto_field_name=True),
            )
            for seed, description in zip(model.seeds, descriptions, strict=True)
        ]
    return networks, layers


def _steps(
    design: UnitDesign, sets: Sets, networks: list[NetworkIdentity], layers: dict[str, Layers]
) -> Iterator[StepPlan]:
    """All the work on the sets of one stimulus seed."""
    spec, n_images = design.spec, sum(each.design.n_images for each in sets.values())
    yield from map(_stimulus_step, sets.values())
    by_step = {}
    for network in networks:
        task = NetworkTask(
            network=network, layers=layers[network.model], design=design, stimuli=sets
        )
        label = f"{network.model}, seed {network.seed}"
        by_step[task.key] = network
        yield _step("network", label, task, NETWORK_COST * n_images, list(sets.values()))
    if tuning := sets.get("tuning"):
        pixels = PixelTask(stimuli=tuning, targets=design.targets, settings=spec.effective_range)
        cost = PIXEL_COST * tuning.design.n_images
        yield _step("pixel_control", "pixel control", pixels, cost, [tuning])
    if "clustering" in design.analyses:
        shown = sets["selectivity"]
        embedding = PixelClusteringTask(stimuli=shown, settings=spec.clustering)
        cost = EMBEDDING_COST * shown.design.n_images
        yield _step("pixel_clustering", "pixel clustering", embedding, cost, [shown])
    if "preferred_features" in design.analyses:
        settings = spec.preferred_features
        for model, layer, target in product(spec.models, spec.layers, design.feature_targets):
            keys = [key for key, each in by_step.items() if each.model == model.name]
            keys = keys[: settings.networks]
            for pool in [[key] for key in keys] if settings.per_network else [keys]:
                members = {key: by_step[key] for key in pool}
                yield from _feature_steps(design, members, layer, target, sets["classification"])


def _feature_steps(
    design: UnitDesign,
    networks: dict[str, NetworkIdentity],
    layer: str,
    target: str,
    stimuli: StimulusSet,
) -> Iterator[StepPlan]:
    settings = design.spec.preferred_features
    images = [
        FeatureImageTask(
            networks=networks,
            layer=layer,
            target=target,
            azimuth=azimuth,
            stimulus_seed=stimuli.design.seed,
            size=design.spec.stimuli.size,
            settings=settings,
        )
        for azimuth in (None, *settings.azimuths)
    ]
    cost = PROBE_COST * 2 * settings.probes.grid**2 * settings.iterations * len(networks)
    for image in images:
        label = f"feature image of {target} units, {image.group}"
        yield _step("feature_image", label, image, cost, after=list(networks))
    comparison = FeatureComparisonTask(images=images, stimuli=stimuli)
    label, after = f"feature images of {target} units compared", [each.key for each in images]
    yield _step("feature_comparison", label, comparison, 0.5, [stimuli], after)


def _stimulus_step(stimuli: StimulusSet) -> StepPlan:
    label, cost = f"{stimuli.design.name} images", RENDER_COST * stimuli.design.n_images
    return _step("stimulus_set", label, stimuli, cost)


def _step(
    kind: str,
    label: str,
    task: Task | StimulusSet,
    cost: float,
    reads: Sequence[StimulusSet] = (),
    after: Sequence[str] = (),
) -> StepPlan:
    """The sets that a step reads must exist first, and stay in the cache until it ends."""
    inputs = [*after, *(stimuli.key for stimuli in reads)]
    holds = [stimuli.prefix for stimuli in reads]
    return StepPlan(kind, task.key, label, task.model_dump(mode="json"), cost, inputs, holds)
