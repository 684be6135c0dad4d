"""The steps that lay out a population study: its first, and the one before its report."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version

from invarlab_analysis.populations.method import PIXELS
from invarlab_analysis.populations.showing import Showing
from invarlab_analysis.populations.tasks import (
    BaselinesTask,
    Failure,
    NetworkTask,
    SummaryTask,
)
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.identity import NetworkIdentity
from invarlab_analysis.studies.stimuli import AnySet, Collection
from invarlab_analysis.studies.task import step_of, stimulus_step
from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_core.jobs.graph import StepPlan
from invarlab_core.specs.features_study import FeaturesStudySpec
from invarlab_core.specs.image_sets import AsTheyAre
from invarlab_core.specs.models import ModelSpec
from invarlab_core.specs.population_design import check_population, check_readout_bytes
from invarlab_core.specs.stimulus_sets import DESIGN
from invarlab_core.specs.studies import STUDY, PopulationSpec
from invarlab_core.specs.unit_study import UnitStudySpec
from invarlab_proto.rpc import CallFailedError

# Rough seconds per image, for the progress bar.
NETWORK_COST = 0.05


def plan_population_study(run: StepRun) -> Outcome:
    spec = STUDY.validate_python(run.params["spec"])
    assert not isinstance(spec, UnitStudySpec)
    stimuli = contents = baselines = None
    showings: list[tuple[str, Showing | str]] = []
    if "design" in run.params:
        collection, design = Collection(run), DESIGN.validate_python(run.params["design"])
        contents = collection.summary
        stimuli = collection.images(design, check_population(spec, design, contents, run.settings))
        showings = list(_showings(run, spec, stimuli))
    possible = [showing for _, showing in showings if isinstance(showing, Showing)]
    _refuse_lookalikes([showing.network for showing in possible])
    if isinstance(spec, FeaturesStudySpec) and possible:
        stimuli = possible[0].stimuli  # No pixels are compared, so nothing needs the usual size.
    steps = [stimulus_step(stimuli)] if stimuli else []
    recordings = run.params["recordings"]
    if not isinstance(spec, FeaturesStudySpec):
        pixels = stimuli and _showing(run, spec, ModelSpec(name=PIXELS), 0, ["all"], stimuli)
        task = BaselinesTask(spec=spec, stimuli=stimuli, pixels=pixels, recordings=recordings)
        after = [*dict.fromkeys(key for keys in recordings.values() for key in keys)]
        reads, baselines = [stimuli] if stimuli else [], task.key
        steps.append(step_of("baselines", "pixels and recordings", task, 1, reads, after))

    networks, labels = {}, {}
    for label, showing in showings:
        if isinstance(showing, Showing):
            work = NetworkTask(spec=spec, stimuli=stimuli, showing=showing, baselines=baselines)
            step, networks[work.key] = _network_step(label, work), showing.network
        else:
            key = content_key("refuse", run.params["job"], label, showing)
            step = StepPlan("refuse", key, label, {"detail": showing}, 0.01)
        steps.append(replace(step, optional=True))
        labels[step.key] = label
    summary = SummaryTask(
        spec=spec,
        stimuli=stimuli,
        collection=contents,
        recordings=recordings,
        baselines=baselines,
        networks=networks,
        failures=[],
        invarlab_version=version("invarlab"),
    )
    params = {
        "job": run.params["job"],
        "summary": summary.model_dump(mode="json"),
        "labels": labels,
    }
    key, inputs = (
        content_key("conclude", run.params["job"], summary.key, labels),
        [step.key for step in steps],
    )
    return Outcome(next_steps=[*steps, StepPlan("conclude", key, "gather", params, 0.1, inputs)])


def conclude(run: StepRun) -> Outcome:
    """Only now is it known which networks the report is about, and so what its key is."""
    planned, errors = SummaryTask.model_validate(run.params["summary"]), run.given_up()
    failures = [
        Failure(network=label, detail=errors[key]["detail"])
        for key, label in run.params["labels"].items()
        if key in errors
    ]
    networks = {key: each for key, each in planned.networks.items() if key not in errors}
    if failures and not networks:
        first, others = failures[0], len(failures) - 1
        more = f" The other {others} failed too." if others else ""
        raise InputError(f"{first.network}: {first.detail}{more}", "models")
    task = planned.model_copy(update={"networks": networks, "failures": failures})
    cost = 2 + 0.2 * len(networks)
    report = step_of("population_summary", "report", task, cost, after=task.inputs)
    placed = replace(report, **run.params.get("placing", {}))
    return Outcome({"report": report.key}, next_steps=[placed])


def refuse(run: StepRun) -> Outcome:
    """Stands for a network that could not be had, so that it fails as any other would."""
    raise InputError(run.params["detail"], "models")


def _network_step(label: str, task: NetworkTask) -> StepPlan:
    assert task.stimuli
    kind, after = ("population_network", [task.baselines]) if task.baselines else ("features", [])
    cost = 1 + NETWORK_COST * task.stimuli.n_images
    return step_of(kind, label, task, cost, [task.stimuli], after)


def _showings(
    run: StepRun, spec: PopulationSpec, stimuli: AnySet
) -> Iterator[tuple[str, Showing | str]]:
    """Each network's label, and what it is to be shown or why it cannot be had."""
    for model in spec.models:
        for seed in model.seeds:
            run.keep_going()
            weights = f"random, seed {seed}" if model.weights == "random" else model.weights
            label = model.shown_as + (f" ({weights})" if weights and not model.checkpoint else "")
            try:
                yield label, _showing(run, spec, model, seed, model.layers or spec.layers, stimuli)
            except (InputError, CallFailedError) as error:
                yield label, str(error)


def _showing(
    run: StepRun,
    spec: PopulationSpec,
    model: ModelSpec,
    seed: int,
    layers: list[str],
    stimuli: AnySet,
) -> Showing:
    network, found = NetworkIdentity.describe(run, model, seed, layers)
    check_readout_bytes(spec, found, stimuli.n_images, run.settings)
    if isinstance(stimuli.design, AsTheyAre) and stimuli.design == AsTheyAre(
        fit=stimuli.design.fit
    ):
        # Unless their set fixes a size, photographs are resized once, to this network's.
        wanted = {name: network.preprocessing[name] for name in ("size", "interpolation")}
        stimuli = stimuli.model_copy(update={"design": stimuli.design.model_copy(update=wanted)})
    if isinstance(spec, FeaturesStudySpec):
        return Showing(network=network, layers=found, stimuli=stimuli, readout=spec.readout)
    return Showing(
        network=network, layers=found, stimuli=stimuli, zscore=spec.normalise == "zscore"
    )


def _refuse_lookalikes(networks: list[NetworkIdentity]) -> None:
    """Default weights may be those that another entry names; and file names may ignore case."""
    seen = set()
    for network in networks:
        if (name := (network.model.casefold(), network.weights, network.seed)) in seen:
            raise InputError(
                f"Results could not tell two {network.model!r} apart; give one a `label`.", "models"
            )
        seen.add(name)
