"""The last step of a sweep: one report over all its variants."""

from dataclasses import asdict
from functools import cache

import pandas as pd

from invarlab_analysis.frames import frame_of
from invarlab_analysis.provenance import methods_of, provenance_files
from invarlab_analysis.report.page import keep_figures, render
from invarlab_analysis.report.sections import Section
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_analysis.sweeps.measures import MEASURES, Load
from invarlab_analysis.sweeps.planning import PlannedVariant, SweepTask
from invarlab_analysis.sweeps.sections import across_section, setting_of, training_section
from invarlab_core.db.schema import Json
from invarlab_core.hashing import content_key


def summarise(run: StepRun) -> Outcome:
    task, outcome = SweepTask.of(run), Outcome()
    own = [run.result_of(variant.steps[-1])["summary"] for variant in task.variants]
    for variant in task.variants:
        row = {**task.labels_of(variant), "model": variant.model, "folder": variant.folder}
        outcome.tables.add("variants", row)
    sections = _sections(run, task, outcome) if task.spec["kind"] in MEASURES else []
    keep_figures(sections, outcome.artifacts, run.advance)
    if task.failures:
        outcome.tables.add_records("failures", task.failures)
    counted = f"{len(task.variants)} variants ran. Each has its files in a folder below variants/."
    summary = {
        "findings": [{"title": each.title, "text": each.finding} for each in sections]
        or [{"title": "Variants", "text": counted}],
        "failures": [*task.failures, *_distinct(own, "failures")],
        "variants": [
            {"name": variant.text, "labels": variant.labels, "folder": variant.folder}
            | {"findings": summary["findings"]}
            for variant, summary in zip(task.variants, own, strict=True)
        ],
        "resolved_spec": task.spec,
        "collection": own[0]["collection"],
        "recordings": _distinct(own, "recordings"),
        "networks": _distinct(own, "networks"),
        "invarlab_version": task.invarlab_version,
    }
    whole = summary | {"variant_summaries": own}
    outcome.artifacts.update(provenance_files(whole))
    outcome.artifacts["report.html"] = render(
        "sweep", summary, sections=sections, methods=methods_of(whole)
    )
    outcome.result["summary"] = summary
    return outcome


def _sections(run: StepRun, task: SweepTask, outcome: Outcome) -> list[Section]:
    measures, records, curves = MEASURES[task.spec["kind"]], [], []
    for variant in task.variants:
        run.keep_going()
        load = _loader(run, variant)
        for conclusion in measures.conclusions(load):
            row = {**asdict(conclusion), **task.labels_of(variant)}
            outcome.tables.add("conclusions", row)
            records.append(row | {"swept": variant.model, "setting": setting_of(variant)})
        if "checkpoint" in variant.labels:
            curves += [(variant, curve) for curve in measures.curves(load)]
    if not records:
        return []
    rows = pd.DataFrame(records)
    in_training = rows["checkpoint"].notna() if "checkpoint" in rows else rows["about"].isna()
    sections = [
        training_section(
            str(model), [each for each in curves if each[0].model == model], own, measures.method
        )
        for model, own in rows[in_training].groupby("swept", sort=False)
    ]
    # A network in training stands in the comparison of settings with its last checkpoint.
    last = rows[in_training].drop_duplicates(["about", "claim", "setting"], keep="last")
    compared = pd.concat([rows[~in_training], last])
    compared = compared[compared.duplicated(["about", "claim"], keep=False)]
    if len(compared):
        named = compared.assign(variant=compared["setting"].replace("", "as given"))
        method = measures.method + " Checkpoints are represented by the last." * len(last.head(1))
        sections.append(across_section(named, method))
    return sections


def _loader(run: StepRun, variant: PlannedVariant) -> Load:
    return cache(lambda name: frame_of(run.tables_of(variant.steps, name)))


def _distinct(summaries: list[Json], key: str) -> list[Json]:
    entries = (entry for summary in summaries for entry in summary.get(key, []))
    return list({content_key(entry): entry for entry in entries}.values())
