"""The first step of a job, which lays out the others."""

from importlib.metadata import version

from google.protobuf.json_format import MessageToDict

from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.stimuli import StimulusSet
from invarlab_analysis.studies.tasks import (
    NetworkIdentity,
    NetworkTask,
    PixelTask,
    SummaryTask,
    Task,
)
from invarlab_core.jobs.graph import StepPlan
from invarlab_core.specs.checks import check_stimulus_set
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.unit_design import (
    UnitDesign,
    check_layers,
    check_response_bytes,
    fit_study,
)
from invarlab_core.specs.unit_study import UnitStudySpec
from invarlab_proto.models import describe_networks, layer_shapes

# Rough seconds per image, for the progress bar.
RENDER_COST, PIXEL_COST, NETWORK_COST = 4e-4, 4e-5, 2e-3

Shapes = dict[str, list[int]]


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
    networks = _networks(run, design)
    steps: list[StepPlan] = []
    all_stimuli: list[StimulusSet] = []
    for seed in spec.stimuli.seed:
        sets = {name: collection.stimuli(each) for name, each in design.stimulus_sets(seed).items()}
        all_stimuli += sets.values()
        which = f" (stimulus seed {seed})" if len(spec.stimuli.seed) > 1 else ""
        steps += [_stimulus_step(stimuli, which) for stimuli in sets.values()]
        for network, shapes in networks:
            task = NetworkTask(network=network, shapes=shapes, design=design, stimuli=sets)
            label = f"{network.model}, seed {network.seed}{which}"
            steps.append(_reading("network", label, task, list(sets.values()), NETWORK_COST))
        if tuning := sets.get("tuning"):
            pixels = PixelTask(
                stimuli=tuning, targets=design.targets, settings=spec.effective_range
            )
            steps.append(
                _reading("pixel_control", f"pixel control{which}", pixels, [tuning], PIXEL_COST)
            )
    summary = SummaryTask(
        design=design,
        collection=collection.summary,
        networks=[network for network, _ in networks],
        stimuli=all_stimuli,
        inputs=[step.key for step in steps],
        invarlab_version=version("invarlab"),
    )
    params = summary.model_dump(mode="json")
    last = StepPlan("summary", summary.key, "report", params, cost=3, inputs=summary.inputs)
    return Outcome(next_steps=[*steps, last])


def _networks(run: StepRun, design: UnitDesign) -> list[tuple[NetworkIdentity, Shapes]]:
    networks = []
    for model in design.spec.models:
        descriptions = describe_networks(model, model.seeds, run.settings, wait_seconds=60)
        shapes = layer_shapes(descriptions[0])
        check_layers(design.spec, shapes, descriptions[0].input_size)
        check_response_bytes(design, shapes, run.settings)
        for seed, description in zip(model.seeds, descriptions, strict=True):
            network = NetworkIdentity(
                model=model.name,
                weights=model.weights,
                seed=seed,
                weights_hash=description.weights_hash,
                runtime=MessageToDict(description.runtime, preserving_proto_field_name=True),
            )
            networks.append((network, shapes))
    return networks


def _stimulus_step(stimuli: StimulusSet, which: str = "") -> StepPlan:
    return StepPlan(
        "stimulus_set",
        stimuli.key,
        f"{stimuli.design.name} images{which}",
        stimuli.model_dump(mode="json"),
        cost=RENDER_COST * stimuli.design.n_images,
    )


def _reading(kind: str, label: str, task: Task, sets: list[StimulusSet], cost: float) -> StepPlan:
    """A step that reads stimulus sets, which must therefore exist and stay in the cache."""
    return StepPlan(
        kind,
        task.key,
        label,
        task.model_dump(mode="json"),
        cost=cost * sum(stimuli.design.n_images for stimuli in sets),
        inputs=[stimuli.key for stimuli in sets],
        holds=[stimuli.prefix for stimuli in sets],
    )
