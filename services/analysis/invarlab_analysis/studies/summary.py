"""The last step of a unit study: summaries across networks, figures and the report."""

from functools import cache
from itertools import product

import pandas as pd

from invarlab_analysis.figures.calibration import calibration_figure
from invarlab_analysis.report.page import Chapter, StimulusView, render_page
from invarlab_analysis.report.sections import Plot
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.analyses import ANALYSES
from invarlab_analysis.studies.analysis import LayerResults
from invarlab_analysis.studies.tasks import SummaryTask


def summarise(run: StepRun) -> Outcome:
    task, outcome = SummaryTask.of(run), Outcome()
    design, spec = task.design, task.design.spec

    @cache
    def load(name: str) -> pd.DataFrame:
        tables = list(run.tables_of(task.inputs, name))
        return pd.DataFrame([row for t in tables for row in t.rows], columns=tables[0].columns)

    def keep(plot: Plot, *where: object) -> None:
        name = "-".join(map(str, [plot.name, *where]))
        outcome.artifacts[f"figures/{name}.svg"] = plot.picture.svg
        outcome.artifacts[f"figures/{name}.png"] = plot.picture.png

    chapters: list[Chapter] = []
    conditions = list(product(spec.models, spec.layers, spec.stimuli.seed))
    for model, layer, seed in conditions:
        run.advance(len(chapters) / len(conditions))
        results = LayerResults(design, model.name, layer, seed, load, outcome.tables)
        sections = [ANALYSES[name].report(results) for name in design.analyses]
        chapters.append(Chapter(model, layer, seed, sections))
        for section in sections:
            for plot in section.plots:
                keep(plot, model.name, layer, seed)

    seed, rows = spec.stimuli.seed[0], load("calibration")
    calibration = Plot(
        "calibration",
        calibration_figure(rows[(rows["set"] == "selectivity") & (rows["stimulus_seed"] == seed)]),
        "The selectivity set by class. Luminance and contrast are equal by construction; "
        "an object's place and area follow from its shape, and are not.",
    )
    keep(calibration, seed)
    sheets = [
        StimulusView(stimuli.design, run.artifact_of(stimuli.key, stimuli.contact_sheet))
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
                "model": chapter.model.name,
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
    page = render_page(summary, task.collection, chapters, sheets, calibration)
    outcome.artifacts["report.html"] = page.encode()
    outcome.result["summary"] = summary
    return outcome
