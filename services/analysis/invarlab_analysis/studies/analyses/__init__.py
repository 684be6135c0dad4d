"""The analyses of a unit study. To add one, write its module and register it here."""

from contextlib import closing

from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.studies.analyses import (
    clustering,
    connectivity,
    decoding,
    detection,
    effective_range,
    hierarchy,
    preferred_features,
    selectivity,
    unit_types,
)
from invarlab_analysis.studies.analysis import Analysis
from invarlab_analysis.studies.network import Network
from invarlab_analysis.studies.tasks import NetworkTask
from invarlab_core.specs.unit_study import AnalysisName

ANALYSES: dict[AnalysisName, Analysis] = {
    "selectivity": selectivity.ANALYSIS,
    "unit_types": unit_types.ANALYSIS,
    "effective_range": effective_range.ANALYSIS,
    "clustering": clustering.ANALYSIS,
    "preferred_features": preferred_features.ANALYSIS,
    "connectivity": connectivity.ANALYSIS,
    "hierarchy": hierarchy.ANALYSIS,
    "detection": detection.ANALYSIS,
    "decoding": decoding.ANALYSIS,
}


def run_network(run: StepRun) -> Outcome:
    """The step that runs every analysis on one network."""
    network = Network(run, NetworkTask.of(run))
    identity = network.identity.provenance
    network.tables.add("networks", identity | {"stimulus_seed": network.stimulus_seed})
    with closing(network):
        for name in network.design.analyses:
            if run_analysis := ANALYSES[name].run:
                run_analysis(network)
    return Outcome(tables=network.tables)
