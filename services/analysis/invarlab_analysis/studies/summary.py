"""The last step of a unit study: summaries across networks, figures and the report."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache

import pandas as pd

from invarlab_analysis.claims.judging import is_replication, judge_claims
from invarlab_analysis.figures.calibration import calibration_figure
from invarlab_analysis.figures.pictures import Picture, lettered
from invarlab_analysis.file_names import file_stem
from invarlab_analysis.frames import frame_of
from invarlab_analysis.provenance import described_recordings, methods_of, provenance_files
from invarlab_analysis.report.page import Chapter, StimulusView, render
from invarlab_analysis.report.sections import Plot
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.analyses import analysis_named
from invarlab_analysis.studies.analysis import LayerResults, Summaries
from invarlab_analysis.studies.tasks import SummaryTask
from invarlab_core.db.schema import Json

Load = Callable[[str], pd.DataFrame]


def summarise(run: StepRun) -> Outcome:
    task, outcome = SummaryTask.of(run), Outcome()
    load = cache(lambda name: frame_of(run.tables_of(task.inputs, name)))
    chapters, calibration = _chapters(run, task, load, outcome), _calibration(task, load, outcome)
    neurons = _neuron_sections(run, task.neurons) if task.neurons else []
    summary = {
        "findings": [
            {
                "model": chapter.model.shown_as,
                "layer": chapter.layer,
                "stimulus_seed": chapter.stimulus_seed,
                "text": " ".join(section.finding for section in chapter.sections),
            }
            for chapter in chapters
        ]
        + [{"title": section["title"], "text": section["finding"]} for section in neurons],
        "resolved_spec": _resolved(task),
        "factor": task.design and asdict(task.design.axis),
        "layers": {model: layers.studied for model, layers in task.layers.items()},
        "collection": task.collection and task.collection.model_dump(mode="json"),
        "recordings": described_recordings(run, {"recordings": task.recordings}),
        "networks": [network.provenance for network in task.networks],
        "runtimes": {network.model: network.runtime for network in task.networks},
        "invarlab_version": task.invarlab_version,
    }
    outcome.artifacts["report.html"] = render(
        "unit",
        summary,
        design=task.design,
        chapters=chapters,
        neurons=neurons,
        stimuli=_sheets(run, task),
        calibration=calibration,
        methods=methods_of(summary),
    )
    outcome.artifacts.update(provenance_files(summary))
    outcome.result["summary"] = summary
    return outcome


def _keep(outcome: Outcome, name: str, drawn: Picture, *where: object) -> None:
    outcome.artifacts.update(drawn.files(file_stem(name, *where)))


def _chapters(run: StepRun, task: SummaryTask, load: Load, outcome: Outcome) -> list[Chapter]:
    if not ((design := task.design) and task.collection):
        return []
    summaries: Summaries = {"summary": {}, "tests": {}}
    chapters: list[Chapter] = []
    conditions = [
        (model, layer, seed)
        for model in task.spec.models
        for layer in task.layers[model.shown_as].studied
        for seed in task.spec.stimuli.seed
    ]
    for model, layer, seed in conditions:
        run.advance(len(chapters) / len(conditions))
        sets = {each.views.name: each for each in task.shown if each.seed == seed}
        layers = task.layers[model.shown_as]
        results = LayerResults(run, design, model, layers, layer, seed, sets, load, summaries)
        sections = [
            each for name in design.analyses for each in analysis_named(name).report(results)
        ]
        claims = judge_claims(results) if is_replication(results, task.collection) else []
        chapters.append(Chapter(model, layer, seed, sections, claims))
        if claims:
            outcome.tables.add_records("claims", claims, stimulus_seed=seed)
        plots = [plot for section in sections for plot in section.plots]
        for plot in plots:
            _keep(outcome, plot.name, plot.picture, model.shown_as, layer, seed)
        for number in sorted({plot.figure for plot in plots if plot.figure}):
            panels = [plot.picture for plot in plots if plot.figure == number]
            _keep(outcome, f"figure{number}", lettered(panels), model.shown_as, layer, seed)
    for name, rows_by_key in summaries.items():
        outcome.tables.add_records(name, list(rows_by_key.values()))
    return chapters


def _calibration(task: SummaryTask, load: Load, outcome: Outcome) -> Plot | None:
    if not task.design or task.design.is_ready_made:
        return None
    seed, rows = task.spec.stimuli.seed[0], load("calibration")
    matched = (
        "Luminance and contrast are equal by construction; an object's place and area follow from "
        "its shape, and are not."
    )
    plot = Plot(
        "calibration",
        calibration_figure(rows[(rows["set"] == "selectivity") & (rows["stimulus_seed"] == seed)]),
        "The selectivity set by class. "
        + (matched if task.spec.stimuli.match_histograms else "Histograms are not matched."),
    )
    _keep(outcome, plot.name, plot.picture, seed)
    return plot


def _neuron_sections(run: StepRun, step_key: str) -> list[Json]:
    """With the fields of a `Section` that the template reads."""

    def with_picture(plot: Json) -> Json:
        return plot | {"picture": {"svg": run.artifact(f"figures/{plot['name']}.svg")}}

    sections = run.result_of(step_key)["sections"]
    return [each | {"plots": list(map(with_picture, each["plots"]))} for each in sections]


def _sheets(run: StepRun, task: SummaryTask) -> list[StimulusView]:
    sheets = {}
    for shown in task.shown:
        if shown.seed == task.spec.stimuli.seed[0]:
            views, stimuli = shown.views, shown.stimuli
            last = views.first_identity + views.n_identities - 1
            which = f" of identities {views.first_identity} to {last}, stimulus seed {shown.seed}"
            sheets[stimuli.key] = StimulusView(
                stimuli.name or "ready-made",
                f"{stimuli.n_images:,} images{which if stimuli.name else ''}",
                run.artifact(stimuli.contact_sheet) or b"",
            )
    return list(sheets.values())


def _resolved(task: SummaryTask) -> Json:
    """The spec, with what the collection and the factor have settled."""
    spec = task.spec.model_dump(mode="json")
    if not (design := task.design):
        return spec
    levels = design.levels
    spec |= {"classes": design.classes, "targets": design.targets, "analyses": design.analyses}
    if not design.is_ready_made:
        spec["transform"] = spec["transform"] or design.axis.factor
    spec["selectivity"] |= {"within": levels.within, "held_out_identities": design.n_held_out}
    spec["unit_types"]["levels"], spec["decoding"]["levels"] = levels.typed, levels.decoded
    spec["preferred_features"]["levels"] = levels.featured
    if design.axis.is_ordered:
        spec["detection"] |= {"ranges": levels.ranges, "varied_range": levels.varied_range}
    return spec
