"""The last step of a population study: its figures and report."""

from functools import cache

import pandas as pd

from invarlab_analysis.frames import frame_of
from invarlab_analysis.populations.measuring import carried_by, context_of, method_of
from invarlab_analysis.populations.method import Carried, NetworkName, Results
from invarlab_analysis.populations.tasks import SummaryTask, name_of
from invarlab_analysis.provenance import described_recordings, methods_of, provenance_files
from invarlab_analysis.report.page import keep_figures, render
from invarlab_analysis.report.sections import Grid, Section, counted
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_core.specs.features_study import FeaturesStudySpec

_LISTED_FILES = 200


def summarise(run: StepRun) -> Outcome:
    task, outcome = SummaryTask.of(run), Outcome()
    steps = {name_of(network): key for key, network in task.networks.items()}

    def carried(network: NetworkName | None) -> Carried:
        return carried_by(run, steps[network] if network else str(task.baselines))

    table = cache(lambda name: frame_of(run.tables_of(task.inputs, name)))
    if isinstance(task.spec, FeaturesStudySpec):
        title, credit, sections = "Features", "", [_files_section(table("features"))]
    else:
        method = method_of(task)
        report = method.report(context_of(run, task), Results(list(steps), table, carried))
        title, credit, sections = method.title, method.credit, list(report.sections)
        outcome.tables.update(report.tables)
    keep_figures(sections, outcome.artifacts, run.advance)
    failures = [failure.model_dump() for failure in task.failures]
    if failures:
        outcome.tables.add_records("failures", failures)
    summary = {
        "findings": [
            {"title": each.title, "text": each.finding} for each in sections if each.finding
        ],
        "failures": failures,
        "resolved_spec": task.spec.model_dump(mode="json"),
        "collection": task.collection and task.collection.model_dump(mode="json"),
        "stimuli": task.stimuli
        and task.stimuli.model_dump(mode="json", include={"design", "n_images"}),
        "recordings": described_recordings(run, task.recordings),
        "networks": [network.provenance for network in task.networks.values()],
        "invarlab_version": task.invarlab_version,
    }
    sheet = task.stimuli and run.artifact(task.stimuli.contact_sheet)
    outcome.artifacts["report.html"] = render(
        "population",
        summary,
        kind=title,
        credit=credit,
        sections=sections,
        contact_sheet=sheet,
        methods=methods_of(summary),
    )
    outcome.artifacts.update(provenance_files(summary))
    outcome.result["summary"] = summary
    return outcome


def _files_section(files: pd.DataFrame) -> Section:
    n_networks = len(files[["model", "weights", "seed"]].drop_duplicates())
    finding = (
        f"{counted(len(files), 'file')} in features/, from {counted(n_networks, 'network')} and "
        f"{counted(files['n_images'].iloc[0], 'image')}."
    )
    if noted := files["note"].notna().sum():
        finding += f" The table `features` has a note about {noted:,} of them."
    shown = files[["file", "layer_shape", "n_values", "note"]].head(_LISTED_FILES).fillna("")
    return Section(
        "Files",
        finding,
        "Each file holds `ids`, and `responses` with a row for each id. The table `features` lists "
        "all files, and `manifest` describes the images.",
        grid=Grid(
            ["File", "Layer's shape", "Values per image", "Note"],
            shown.astype(str).to_numpy().tolist(),
        ),
    )
