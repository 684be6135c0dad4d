"""The report's sections on recorded neurons."""

from collections.abc import Iterator, Sequence

import pandas as pd

from invarlab_analysis.figures import neurons as figures
from invarlab_analysis.figures.decoding import matrices_figure
from invarlab_analysis.figures.pattern_curves import LevelAxis
from invarlab_analysis.frames import frame_of
from invarlab_analysis.neurons import wording
from invarlab_analysis.neurons.settings import NeuronSettings
from invarlab_analysis.patterns.wording import value, with_interval
from invarlab_analysis.report.decoding import MATRIX_CAPTION, decoding_method
from invarlab_analysis.report.sections import Grid, Plot, Section
from invarlab_analysis.tables import Tables

_MAX_PANELS = 12
_SELECTIVE = {
    "n_layer_units": "Neurons",
    "n_units": "Selective",
    "n_by_chance": "By chance",
    "n_fdr": "Under false-discovery control",
    "n_keep_class": "Keep their class",
    "n_replicated": "Pass again",
}
_TYPES = {
    f"n_{name}": name.capitalize()
    for name in ("invariant", "equivalent", "specific", "silent", "unclassified")
}


def sections(
    tables: Tables, settings: NeuronSettings, levels: Sequence[str | float]
) -> Iterator[Section]:
    frames = {name: _titled(frame_of([table])) for name, table in tables.items()}
    axis = LevelAxis(settings.level_label, levels, settings.logarithmic)
    if "selective_counts" in frames:
        yield _selectivity(_with_counts(frames), frames["recorded"], settings)
    if "unit_type_counts" in frames:
        yield _types(frames["unit_type_counts"], frames["type_tuning"], axis, settings)
    if "detection" in frames:
        yield _detection(frames["detection"], frames["recorded"], settings)
    if "decoding" in frames:
        yield _decoding(frames["decoding"], frames["decoding_summary"], axis)


def _titled(rows: pd.DataFrame) -> pd.DataFrame:
    named = zip(rows["model"], rows["subject"], strict=True)
    return rows.assign(
        title=[region if pd.isna(who) else f"{region}, {who}" for region, who in named]
    )


def _with_counts(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Counts can be added up over classes and subjects, where shares cannot."""
    rows, n = frames["selectivity_checks"], frames["selectivity_checks"]["n_units"]
    return rows.assign(
        n_layer_units=frames["selective_counts"]["n_layer_units"],
        n_keep_class=(rows["keeps_class_share"].astype(float) * n).mask(n == 0, 0),
        n_replicated=(rows["held_out_share"].astype(float) * n).mask(n == 0, 0),
    )


def _panels(rows: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Subjects share their region's panel."""
    return [(str(name), group) for name, group in rows.groupby("model", sort=False)][:_MAX_PANELS]


def _shown(rows: pd.DataFrame) -> str:
    n = rows["model"].nunique()
    return f" The first {_MAX_PANELS} of {n} regions are shown." * (n > _MAX_PANELS)


def _totals(rows: pd.DataFrame, columns: Sequence[str], by: str) -> pd.DataFrame:
    """A total is undefined if any of its parts is."""
    numbers = rows[list(columns)].astype(float)
    return numbers.groupby(rows[by], sort=False).sum(skipna=False)


def _count_grid(totals: pd.DataFrame, labels: dict[str, str]) -> Grid:
    cells = [
        [str(title), *(value(row[name], 2 * (name == "n_by_chance")) for name in labels)]
        for title, row in totals.iterrows()
    ]
    return Grid(["Recording", *labels.values()], cells)


def _selectivity(rows: pd.DataFrame, recorded: pd.DataFrame, settings: NeuronSettings) -> Section:
    # The neurons are counted once, not once for each class.
    once = rows.assign(n_layer_units=rows["n_layer_units"].mask(rows["title"].duplicated(), 0))
    phrases = [
        f"{row['n_units']:,.0f} of {row['n_layer_units']:,.0f} in {region} ("
        + f"{value(row['n_by_chance'], 2)} expected by chance; "
        * bool(settings.selectivity.permutations)
        + f"{row['n_keep_class']:,.0f} keep their class on held-out trials)"
        for region, row in _totals(once, list(_SELECTIVE), "model").iterrows()
    ]
    caption = "Selective neurons for each class, summed over subjects." + _shown(rows)
    return Section(
        "Selective neurons",
        f"Recorded neurons that are selective for a class: {wording.some(phrases)}.",
        wording.selectivity_method(recorded, settings.selectivity),
        [Plot("neurons_selective_counts", figures.counts_figure(_panels(rows)), caption)],
        _count_grid(_totals(once, list(_SELECTIVE), "title"), _SELECTIVE),
    )


def _types(
    rows: pd.DataFrame, tuning: pd.DataFrame, axis: LevelAxis, settings: NeuronSettings
) -> Section:
    phrases = [
        f"{row['n_invariant']:,.0f} of {total:,.0f} in {region} ({row['n_equivalent']:,.0f} of the "
        f"{total:,.0f} pass the equivalence test)"
        for region, row in _totals(rows, list(_TYPES), "model").iterrows()
        if (total := row.drop("n_equivalent").sum())
    ]
    caption = (
        "Mean tuning of each group over all targets and subjects, with each neuron scaled to its "
        "own peak, on the trials that classified it." + _shown(rows)
    )
    return Section(
        "Invariant and specific neurons",
        f"Selective neurons that do not depend significantly on the level: {wording.some(phrases)}."
        if phrases
        else "No target has selective neurons, so there are none to classify.",
        wording.types_method(settings.unit_types),
        [Plot("neurons_type_tuning", figures.tuning_figure(_panels(tuning), axis), caption)],
        _count_grid(_totals(rows, list(_TYPES), "title"), _TYPES),
    )


def _detection(rows: pd.DataFrame, recorded: pd.DataFrame, settings: NeuronSettings) -> Section:
    rows = rows.astype({"accuracy": float})
    # Trained and tested at all levels, both at the reference, and from the one to the other.
    task = (rows["train_range"] == 0).astype(int) * (1 + (rows["test_range"] > 0))
    rows = rows.assign(task=task)
    phrases = []
    for region, group in rows[task == 2].groupby("model", sort=False):
        every, few = (
            group.loc[group["units"] == name, "accuracy"] for name in ("all", "invariant")
        )
        phrases.append(f"{value(every.mean())} in {region}")
        if few.count():
            phrases[-1] += (
                f" ({value(few.mean())} from invariant neurons alone, for the {few.count()} of "
                f"{len(few)} targets that have any)"
            )
    cells = [
        [
            f"{region}, {figures.GROUPS[str(name)]}",
            str(group.loc[group["task"] == 0, "accuracy"].count()),
            *map(value, group.groupby("task")["accuracy"].mean()),
        ]
        for (region, name), group in rows.groupby(["model", "units"], sort=False)
    ]
    header = ["Neurons", "Targets", "Train and test at all levels", "Both at the reference"]
    caption = (
        "Accuracy at all levels, after training at all (hatched) or at the reference. Dots are "
        "targets and subjects; the dashed line is chance." + _shown(rows)
    )
    return Section(
        "Detection from neurons",
        "Trained at the reference and tested at all levels, all neurons detect a target with a "
        f"mean accuracy of {wording.some(phrases)}.",
        wording.detection_method(recorded, settings.detection),
        [Plot("neurons_detection", figures.detection_figure(_panels(rows)), caption)],
        Grid([*header, "Train at the reference, test at all"], cells),
    )


def _decoding(cells: pd.DataFrame, summary: pd.DataFrame, axis: LevelAxis) -> Section:
    means = summary.astype(dict.fromkeys(["same", "across", "chance"], float))
    phrases = [
        f"{value(group['across'].mean())} in {region} ("
        + f"{value(group['same'].mean())} within a level; " * group["same"].notna().any().item()
        + f"chance {value(group['chance'].mean())})"
        for region, group in means.groupby("model", sort=False)
    ]
    method = [
        "Each neuron is z-scored.",
        decoding_method(summary["decoded"], summary["split"]),
        wording.PSEUDO,
    ]
    grid = [
        [
            row["title"],
            with_interval(row, "same"),
            with_interval(row, "across"),
            value(row["chance"]),
        ]
        for row in summary.to_dict("records")
    ]
    drawing = matrices_figure(_panels(cells), axis.levels, axis.label)
    caption = f"{MATRIX_CAPTION} Subjects are averaged.{_shown(cells)}"
    return Section(
        "Cross-level decoding from neurons",
        f"Trained at one level and tested at another, accuracy is {wording.some(phrases)}.",
        " ".join(method),
        [Plot("neurons_decoding", drawing, caption)],
        Grid(["Recording", "Same level", "Across levels", "Chance"], grid),
    )
