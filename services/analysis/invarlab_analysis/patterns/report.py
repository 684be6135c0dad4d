"""The last step of a pattern study: its sections, and the survey across networks."""

import pandas as pd

from invarlab_analysis.figures.pattern_survey import by_depth_figure, survey_figure
from invarlab_analysis.patterns.courses import Courses
from invarlab_analysis.patterns.decoding_section import decoding_section
from invarlab_analysis.patterns.design import Design
from invarlab_analysis.patterns.network_sections import invariance_section, likeness_section
from invarlab_analysis.patterns.region_sections import region_sections
from invarlab_analysis.patterns.survey import against_random, model_measures, survey_tables
from invarlab_analysis.patterns.wording import value, with_interval
from invarlab_analysis.populations.method import Context, Report, Results
from invarlab_analysis.report.sections import Grid, Plot, Section, counted, listed, p_value
from invarlab_analysis.tables import Tables
from invarlab_core.specs.pattern_study import PatternStudySpec


def report(context: Context[PatternStudySpec], results: Results) -> Report:
    design = Design.carried_in(context.spec, results.carried(None))
    sections, tables = list(region_sections(design, results)), Tables()
    courses = Courses.of(results) if results.networks else None
    if courses:
        sections.append(invariance_section(design, courses, results))
        if courses.regions:
            sections.append(likeness_section(design, courses, results))
        crossover = results.table("crossover")
        if len(models := model_measures(results.table("onset"), crossover)) > 1:
            simulated = bool(len(crossover) and crossover["simulated"].any())
            tables = survey_tables(models, simulated)
            survey = pd.DataFrame(tables["survey"].rows, columns=tables["survey"].columns)
            sections.append(_survey_section(courses, models, survey, simulated))
    sections.append(decoding_section(design, courses, results))
    return Report(sections, tables)


def _survey_section(
    courses: Courses, models: pd.DataFrame, survey: pd.DataFrame, simulated: bool
) -> Section:
    labels = {"final_invariance": "Final invariance", "onset_depth": "Depth of the onset"}
    if "crossover_depth" in models:
        labels["crossover_depth"] = "Depth of the crossover" + "\n(simulated regions)" * simulated
    rows = {
        (row["training"], row["measure"]): row
        for row in survey[survey["family"].isna()].to_dict("records")
    }
    trainings = list(dict.fromkeys(models["training"]))
    means = [
        f"{with_interval(row, 'mean')} over {counted(row['n_models'], f'{training} model')}"
        for training in trainings
        if (row := rows[training, "final_invariance"])["n_models"]
    ]
    finding = f"Invariance in the last resolved layer is {listed(means) or 'undefined'}."
    for gain in against_random(models):
        if gain["n_models"] > 1:
            finding += (
                f" With {gain['training']} weights it is higher than with random ones in "
                f"{gain['n_higher']} of {gain['n_models']} architectures (sign test, p "
                f"{p_value(gain['p'])})."
            )
    cells = []
    for training in trainings:
        cells.append([training, with_interval(rows[training, "final_invariance"], "mean")])
        for measure in list(labels)[1:]:
            never = rows[training, measure.replace("depth", "never")]["mean"]
            cells[-1] += [with_interval(rows[training, measure], "mean"), value(never)]
    header = ["Training", "Final invariance"]
    for label in list(labels.values())[1:]:
        header += [label.replace("\n", " "), "Share without one"]
    plots = [
        Plot(
            "invariance-by-training",
            by_depth_figure(courses.by_training()),
            "Invariance against relative depth, with a line for each network.",
        ),
        Plot(
            "survey",
            survey_figure(models, labels),
            "A dot for each model, and at the top their mean with its 95% t interval. A model "
            "whose outcome is never has no depth, and so no dot.",
        ),
    ]
    method = (
        "A model's seeds are averaged first, and brackets hold 95% t intervals over models. These "
        "describe the surveyed models on these stimuli: related architectures are not independent. "
        "Where a network's late layers are unresolved, its last resolved layer is an earlier one. "
        "The table `survey` has each family of architectures."
    )
    return Section("Survey", finding, method, plots, Grid(header, cells))
