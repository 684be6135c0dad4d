"""The analyses of a unit study, each in the module of its name in `unit_settings.Analyses`."""

from contextlib import closing
from importlib import import_module

from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.analysis import Analysis
from invarlab_analysis.studies.network import Network
from invarlab_analysis.studies.pixels import Pixels
from invarlab_analysis.studies.tasks import NetworkTask, PixelTask


def analysis_named(name: str) -> Analysis:
    analysis: Analysis = import_module(f"{__name__}.{name}").ANALYSIS
    return analysis


def run_network(run: StepRun) -> Outcome:
    """The step that runs every analysis on one network."""
    network = Network(run, NetworkTask.of(run))
    identity = network.identity.provenance
    network.tables.add("networks", identity | {"stimulus_seed": network.stimulus_seed})
    with closing(network):
        for name in network.design.analyses:
            if run_analysis := analysis_named(name).run:
                run_analysis(network)
    return Outcome(tables=network.tables)


def run_pixels(run: StepRun) -> Outcome:
    """The step that gives one analysis its baseline, once for all networks."""
    task = PixelTask.of(run)
    run_analysis = analysis_named(task.analysis).on_pixels
    assert run_analysis, f"{task.analysis} names pixel_sets, and so needs on_pixels"
    run_analysis(pixels := Pixels(run, task))
    return Outcome(tables=pixels.tables)
