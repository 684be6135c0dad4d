"""The last step of a unit study: summaries across networks, figures and the report."""

from functools import cache
from itertools import product

import pandas as pd

from invarlab_analysis.claims.judging import is_replication, judge_claims
from invarlab_analysis.figures.calibration import calibration_figure
from invarlab_analysis.figures.style import Picture, picture
from invarlab_analysis.file_names import file_stem
from invarlab_analysis.frames import frame_of
from invarlab_analysis.report.page import Chapter, StimulusView, render
from invarlab_analysis.report.sections import Plot
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.analyses import ANALYSES
from invarlab_analysis.studies.analysis import LayerResults, Summaries
from invarlab_analysis.studies.tasks import SummaryTask


def summarise(run: StepRun) -> Outcome:
    task, outcome = SummaryTask.of(run), Outcome()
    design, spec = task.design, task.design.spec

    @cache
    def load(name: str) -> pd.DataFrame:
        return frame_of(run.tables_of(task.inputs, name))

    def keep(name: str, drawn: Picture, *where: object) -> None:
        name = file_stem(name, *where)
        outcome.artifacts[f"figures/{name}.svg"] = drawn.svg
        outcome.artifacts[f"figures/{name}.png"] = drawn.png

    summaries: Summaries = {"summary": {}, "tests": {}}
    chapters: list[Chapter] = []
    conditions = list(product(spec.models, spec.layers, spec.stimuli.seed))
    for model, layer, seed in conditions:
        run.advance(len(chapters) / len(conditions))
        sets = {each.design.name: each for each in task.stimuli if each.design.seed == seed}
        layers = task.layers[model.shown_as]
        results = LayerResults(run, design, model, layers, layer, seed, sets, load, summaries)
        sections = [each for name in design.analyses if (each := ANALYSES[name].report(results))]
        claims = judge_claims(results) if is_replication(results, task.collection) else []
        chapters.append(Chapter(model, layer, seed, sections, claims))
        if claims:
            outcome.tables.add_records("claims", claims, stimulus_seed=seed)
        plots = [plot for section in sections for plot in section.plots]
        for plot in plots:
            keep(plot.name, plot.picture, model.shown_as, layer, seed)
        for number in sorted({plot.figure for plot in plots if plot.figure}):
            panels = [plot.drawing for plot in plots if plot.figure == number]
            keep(f"figure{number}", picture(*panels), model.shown_as, layer, seed)
    for name, rows_by_key in summaries.items():
        outcome.tables.add_records(name, list(rows_by_key.values()))

    seed, rows = spec.stimuli.seed[0], load("calibration")
    calibration = Plot(
        "calibration",
        calibration_figure(rows[(rows["set"] == "selectivity") & (rows["stimulus_seed"] == seed)]),
        "The selectivity set by class. Luminance and contrast are equal by construction; "
        "an object's place and area follow from its shape, and are not.",
    )
    keep(calibration.name, calibration.picture, seed)
    sheets = [
        StimulusView(stimuli.design, run.artifact(stimuli.contact_sheet) or b"")
        for stimuli in task.stimuli
        if stimuli.design.seed == seed
    ]
    resolved = spec.model_dump(mode="json") | {
        "classes": design.classes,
        "targets": design.targets,
        "analyses": design.analyses,
    }
    runtimes = {network.model: network.runtime for network in task.networks}
    summary = {
        "findings": [
            {
                "model": chapter.model.shown_as,
                "layer": chapter.layer,
                "stimulus_seed": chapter.stimulus_seed,
                "text": " ".join(section.finding for section in chapter.sections),
            }
            for chapter in chapters
        ],
        "resolved_spec": resolved,
        "collection": task.collection.model_dump(mode="json"),
        "runtimes": runtimes,
        "invarlab_version": task.invarlab_version,
    }
    outcome.artifacts["report.html"] = render(
        "unit", summary, chapters=chapters, stimuli=sheets, calibration=calibration
    )
    outcome.result["summary"] = summary
    return outcome
