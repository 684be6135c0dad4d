"""The first step of a stimulus set or unit study, which lays out the others."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import product

from invarlab_analysis.neurons.settings import NeuronSettings
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.identity import NetworkIdentity
from invarlab_analysis.studies.ready_made import fit_ready_made
from invarlab_analysis.studies.shown import Shown
from invarlab_analysis.studies.stimuli import AnySet, Collection
from invarlab_analysis.studies.task import step_of, stimulus_step
from invarlab_analysis.studies.tasks import (
    FeatureComparisonTask,
    FeatureImageTask,
    NetworkTask,
    NeuronsTask,
    PixelTask,
    Sets,
    SummaryTask,
)
from invarlab_core.jobs.graph import StepPlan
from invarlab_core.specs.image_sets import AsTheyAre
from invarlab_core.specs.models import ModelSpec
from invarlab_core.specs.stimulus_sets import DESIGN, count_images
from invarlab_core.specs.unit_design import Layers, UnitDesign, fit_study
from invarlab_core.specs.unit_layers import StudyLayers, check_response_bytes, choose_layers
from invarlab_core.specs.unit_study import UnitStudySpec
from invarlab_proto.models import layers_of, list_layers

# Rough seconds per image, for the progress bar.
NETWORK_COST, PROBE_COST = 1.4e-3, 2e-4
PIXEL_COSTS = {"effective_range": 4e-5, "clustering": 3e-3}


def plan_stimulus_set(run: StepRun) -> Outcome:
    collection, design = Collection(run), DESIGN.validate_python(run.params["design"])
    n_images = count_images(design, collection.summary, run.settings)
    return Outcome(next_steps=[stimulus_step(collection.images(design, n_images))])


def plan_unit_study(run: StepRun) -> Outcome:
    spec = UnitStudySpec.model_validate(run.params["spec"])
    design = contents = None
    networks: list[NetworkIdentity] = []
    layers: dict[str, StudyLayers] = {}
    steps: dict[str, StepPlan] = {}
    shown: list[Shown] = []
    if spec.collection:
        collection = Collection(run)
        contents = collection.summary
        design = (
            fit_ready_made(run, spec, collection)
            if spec.factor
            else fit_study(spec, contents, run.settings)
        )
        for model in spec.models:
            found = layers[model.shown_as] = choose_layers(
                spec, model, partial(_select, run, model)
            )
            check_response_bytes(design, contents, found, run.settings)
            names = list(found.known)
            networks += [NetworkIdentity.describe(run, model, at, names)[0] for at in model.seeds]
        for seed in spec.stimuli.seed:
            sets = _sets(design, collection, seed)
            shown += sets.values()
            which = f" (stimulus seed {seed})" if len(spec.stimuli.seed) > 1 else ""
            for step in _steps(design, sets, networks, layers):
                steps.setdefault(step.key, replace(step, label=step.label + which))
    recordings = run.params["recordings"]
    recorded = NeuronsTask(settings=NeuronSettings.of(spec), recordings=recordings)
    neurons = (
        [step_of("neurons", "recorded neurons", recorded, 3, after=recordings)]
        if recordings
        else []
    )
    summary = SummaryTask(
        spec=spec,
        design=design,
        collection=contents,
        networks=networks,
        layers=layers,
        shown=shown,
        inputs=list(steps),
        recordings=recordings,
        neurons=neurons[0].key if neurons else None,
        invarlab_version=version("invarlab"),
    )
    last = step_of("summary", "report", summary, 3, _stored(shown))
    work = [*steps.values(), *neurons]
    return Outcome(next_steps=[*work, replace(last, inputs=[step.key for step in work])])


def _select(run: StepRun, model: ModelSpec, selectors: list[str]) -> Layers:
    return layers_of(list_layers(model, selectors, run.project, run.settings))


def _sets(design: UnitDesign, collection: Collection, seed: int) -> Sets:
    column, rendered, sets = design.spec.factor, design.stimulus_sets(seed), {}
    for name, views in design.views().items():
        if column:
            as_they_are = AsTheyAre(size=design.spec.stimuli.size, fit=column.fit)
            stimuli = collection.images(as_they_are, collection.summary.n_images)
        else:
            stimuli = collection.images(rendered[name], views.n_images)
        sets[name] = Shown(views=views, stimuli=stimuli, axis=design.axis, column=column, seed=seed)
    return sets


def _stored(shown: Iterable[Shown]) -> list[AnySet]:
    return list({each.stimuli.key: each.stimuli for each in shown}.values())


def _pixel_steps(design: UnitDesign, sets: Sets) -> Iterator[StepPlan]:
    """The baselines, which serve all networks."""
    for name in design.analyses:
        if shown := {each: sets[each] for each in design.spec.settings_of(name).pixel_sets}:
            task = PixelTask(analysis=name, design=design, shown=shown)
            cost = PIXEL_COSTS.get(name, NETWORK_COST) * sum(
                each.views.n_images for each in shown.values()
            )
            yield step_of("pixels", f"{name} of raw pixels", task, cost, _stored(shown.values()))


def _steps(
    design: UnitDesign, sets: Sets, networks: list[NetworkIdentity], layers: dict[str, StudyLayers]
) -> Iterator[StepPlan]:
    """All the work on the sets of one stimulus seed."""
    spec, stored = design.spec, _stored(sets.values())
    yield from map(stimulus_step, stored)
    by_step, cost = {}, NETWORK_COST * sum(each.n_images for each in stored)
    for network in networks:
        task = NetworkTask(network=network, layers=layers[network.model], design=design, shown=sets)
        label = network.model + f", seed {network.seed}" * (network.weights == "random")
        by_step[task.key] = network
        yield step_of("network", label, task, cost, stored)
    yield from _pixel_steps(design, sets)
    if "preferred_features" in design.analyses:
        settings = spec.preferred_features
        studied = [
            (model, name) for model in spec.models for name in layers[model.shown_as].studied
        ]
        for (model, layer), target in product(studied, design.feature_targets):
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
    shown: Shown,
) -> Iterator[StepPlan]:
    settings = design.spec.preferred_features
    images = [
        FeatureImageTask(
            networks=networks,
            layer=layer,
            target=target,
            level=level,
            stimulus_seed=shown.seed,
            size=design.spec.stimuli.size,
            settings=settings,
        )
        for level in (None, *design.levels.featured)
    ]
    cost = PROBE_COST * 2 * settings.probes.grid**2 * settings.iterations * len(networks)
    for image in images:
        label = f"feature image of {target} units, {image.group}"
        yield step_of("feature_image", label, image, cost, after=list(networks))
    comparison = FeatureComparisonTask(images=images, shown=shown)
    label, after = f"feature images of {target} units compared", [each.key for each in images]
    yield step_of("feature_comparison", label, comparison, 0.5, [shown.stimuli], after)
