"""The first step of a stimulus set or unit study, which lays out the others."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from itertools import product

from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.identity import NetworkIdentity
from invarlab_analysis.studies.stimuli import Collection, StimulusSet
from invarlab_analysis.studies.task import step_of, stimulus_step
from invarlab_analysis.studies.tasks import (
    FeatureComparisonTask,
    FeatureImageTask,
    NetworkTask,
    PixelClusteringTask,
    PixelTask,
    SummaryTask,
)
from invarlab_core.jobs.graph import StepPlan
from invarlab_core.specs.stimulus_sets import DESIGN, count_images
from invarlab_core.specs.unit_design import (
    Layers,
    UnitDesign,
    check_layers,
    check_response_bytes,
    fit_study,
    layers_to_describe,
)
from invarlab_core.specs.unit_study import UnitStudySpec

# Rough seconds per image, for the progress bar.
PIXEL_COST, NETWORK_COST, PROBE_COST, EMBEDDING_COST = 4e-5, 1.4e-3, 2e-4, 3e-3

Sets = dict[str, StimulusSet]


def plan_stimulus_set(run: StepRun) -> Outcome:
    collection, design = Collection(run), DESIGN.validate_python(run.params["design"])
    n_images = count_images(design, collection.summary, run.settings)
    return Outcome(next_steps=[stimulus_step(collection.images(design, n_images))])


def plan_unit_study(run: StepRun) -> Outcome:
    collection = Collection(run)
    spec = UnitStudySpec.model_validate(run.params["spec"])
    design = fit_study(spec, collection.summary, run.settings)
    networks, layers = _networks(run, design)
    steps: list[StepPlan] = []
    stimuli: list[StimulusSet] = []
    for seed in spec.stimuli.seed:
        sets = {name: collection.views(each) for name, each in design.stimulus_sets(seed).items()}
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
    last = step_of("summary", "report", summary, 3, stimuli)
    return Outcome(next_steps=[*steps, replace(last, inputs=summary.inputs)])


def _networks(run: StepRun, design: UnitDesign) -> tuple[list[NetworkIdentity], dict[str, Layers]]:
    networks, layers = [], {}
    for model in design.spec.models:
        wanted = layers_to_describe(design.spec, model)
        for seed in model.seeds:
            network, found = NetworkIdentity.describe(run, model, seed, wanted)
            networks.append(network)
        layers[model.shown_as] = found
        check_layers(design.spec, model, found)
        check_response_bytes(design, found, run.settings)
    return networks, layers


def _steps(
    design: UnitDesign, sets: Sets, networks: list[NetworkIdentity], layers: dict[str, Layers]
) -> Iterator[StepPlan]:
    """All the work on the sets of one stimulus seed."""
    spec, n_images = design.spec, sum(each.design.n_images for each in sets.values())
    yield from map(stimulus_step, sets.values())
    by_step = {}
    for network in networks:
        task = NetworkTask(
            network=network, layers=layers[network.model], design=design, stimuli=sets
        )
        label = f"{network.model}, seed {network.seed}"
        by_step[task.key] = network
        yield step_of("network", label, task, NETWORK_COST * n_images, list(sets.values()))
    if tuning := sets.get("tuning"):
        pixels = PixelTask(stimuli=tuning, targets=design.targets, settings=spec.effective_range)
        cost = PIXEL_COST * tuning.design.n_images
        yield step_of("pixel_control", "pixel control", pixels, cost, [tuning])
    if "clustering" in design.analyses:
        shown = sets["selectivity"]
        embedding = PixelClusteringTask(stimuli=shown, settings=spec.clustering)
        cost = EMBEDDING_COST * shown.design.n_images
        yield step_of("pixel_clustering", "pixel clustering", embedding, cost, [shown])
    if "preferred_features" in design.analyses:
        settings = spec.preferred_features
        for model, layer, target in product(spec.models, spec.layers, design.feature_targets):
            keys = [key for key, each in by_step.items() if each.model == model.shown_as]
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
        yield step_of("feature_image", label, image, cost, after=list(networks))
    comparison = FeatureComparisonTask(images=images, stimuli=stimuli)
    label, after = f"feature images of {target} units compared", [each.key for each in images]
    yield step_of("feature_comparison", label, comparison, 0.5, [stimuli], after)
