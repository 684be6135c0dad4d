"""The step that runs a unit study on recorded neurons."""

from dataclasses import asdict

from invarlab_analysis.neurons.measuring import measure_neurons
from invarlab_analysis.populations.recordings import stored_recording
from invarlab_analysis.report.page import keep_figures
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.tasks import NeuronsTask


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
