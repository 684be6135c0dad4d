"""The step that runs a unit study on recorded neurons, and how the report finds its sections."""

from dataclasses import asdict

from invarlab_analysis.neurons import NeuronSettings, measure_neurons
from invarlab_analysis.populations.recordings import stored_recording
from invarlab_analysis.report.page import keep_figures
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.task import Task
from invarlab_core import versions
from invarlab_core.db.schema import Json
from invarlab_core.hashing import content_key
from invarlab_core.specs.unit_axis import titled
from invarlab_core.specs.unit_study import UnitStudySpec


class NeuronsTask(Task):
    spec: UnitStudySpec
    recordings: list[str]
    """The keys of their imports."""

    @property
    def key(self) -> str:
        inputs = [self.recordings, asdict(self.settings)]
        return content_key("neurons", versions.ANALYSIS, versions.REPORT, inputs)

    @property
    def settings(self) -> NeuronSettings:
        spec, column = self.spec, self.spec.factor
        is_named = not column and bool(spec.transform or spec.collection)
        label = spec.transformation.label if is_named else "Level"
        spacing = column.spacing if column else is_named and spec.transformation.scale
        return NeuronSettings(
            analyses=spec.analyses,
            classes=spec.classes,
            targets=spec.targets,
            levels=column.levels if column else spec.listed_levels and sorted(spec.listed_levels),
            reference=column.reference if column else None,
            level_label=titled(column.column, column.unit) if column else label,
            logarithmic=spacing == "logarithmic",
            selectivity_alpha=spec.selectivity.alpha,
            held_out_alpha=spec.selectivity.held_out_alpha,
            permutations=spec.selectivity.permutations,
            false_discovery_rate=spec.selectivity.false_discovery_rate,
            types_alpha=spec.unit_types.alpha,
            peak=spec.unit_types.peak,
            margin=spec.unit_types.margin,
            detection_train=spec.detection.train,
            detection_test=spec.detection.identities - spec.detection.train,
            detection_repeats=spec.detection.repeats,
            c=spec.detection.c,
            flat_p=spec.detection.flat_p,
            responsive_share=spec.detection.responsive_share,
            seed=spec.stimuli.seed[0],
        )


def run_neurons(run: StepRun) -> Outcome:
    task = NeuronsTask.of(run)
    recordings = [stored_recording(run, key) for key in task.recordings]
    tables, sections = measure_neurons(task.settings, recordings, run.keep_going)
    outcome = Outcome({"sections": []}, tables)
    keep_figures(sections, outcome.artifacts, run.advance)
    for section in sections:
        plots = [{"name": plot.name, "caption": plot.caption} for plot in section.plots]
        grid = section.grid and asdict(section.grid)
        outcome.result["sections"].append(vars(section) | {"plots": plots, "grid": grid})
    return outcome


def neuron_sections(run: StepRun, step_key: str) -> list[Json]:
    """With the fields of a `Section` that the template reads."""

    def with_picture(plot: Json) -> Json:
        return plot | {"picture": {"svg": run.artifact(f"figures/{plot['name']}.svg")}}

    sections = run.result_of(step_key)["sections"]
    return [each | {"plots": list(map(with_picture, each["plots"]))} for each in sections]
