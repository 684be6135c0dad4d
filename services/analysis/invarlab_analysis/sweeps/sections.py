"""The two things that a sweep adds: what holds across it, and the course of training."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from invarlab_analysis.figures.sweeps import MAX_LINES, training_figure, variants_figure
from invarlab_analysis.file_names import file_stem
from invarlab_analysis.report.sections import Grid, Plot, Section, counted, listed, number
from invarlab_analysis.sweeps.measures import Curve
from invarlab_analysis.sweeps.planning import PlannedVariant
from invarlab_core.levels import level_text
from invarlab_core.specs.sweeps import labels_text

_MOST_NAMED = 4
_MOST_TOLD = 6
_MOST_DRAWN = 60


def setting_of(variant: PlannedVariant) -> str:
    """Its labels, apart from the checkpoint."""
    others = {name: value for name, value in variant.labels.items() if name != "checkpoint"}
    return labels_text(others).removeprefix("factor ")


def across_section(conclusions: pd.DataFrame, method: str) -> Section:
    """From rows with the fields of a Conclusion, and `variant`."""
    grid, steady, shaky = [], 0, []
    for (about, claim), rows in conclusions.groupby(["about", "claim"], sort=False):
        held, fails = rows["holds"].eq(True), rows["holds"].eq(False)
        where = _some(list(rows["variant"][fails])) if held.any() else "all" * bool(fails.any())
        unknown = _some(list(rows["variant"][~held & ~fails]))
        grid.append([f"{about} {claim}", f"{held.sum()} of {len(rows)}", where, unknown])
        steady += bool(held.all())
        if held.any() and not held.all():
            shaky.append(f"“{about} {claim}” held in {held.sum()} of {len(rows)}")
    never = len(grid) - steady - len(shaky)
    which = f": {'; '.join(shaky)}" if len(shaky) <= _MOST_NAMED else ", as the table shows"
    return Section(
        title="Across the sweep",
        finding=f"Of {counted(len(grid), 'conclusion')}, {steady} held in every variant and "
        f"{never} in none." + (f" The others depend on the setting{which}." if shaky else ""),
        method=f"{method} Nothing is corrected for the number of variants.",
        plots=[
            Plot(
                file_stem("sweep", measure),
                variants_figure(rows, str(measure)),
                f"{measure} in each variant, as the mean over its networks. A marker is filled "
                f"where the conclusion “{rows['claim'].iloc[0]}” holds.",
            )
            for measure, rows in conclusions.groupby("measure", sort=False)
            if rows["variant"].nunique() <= _MOST_DRAWN
        ],
        grid=Grid(["Conclusion", "Holds in", "Fails with", "No value with"], grid),
    )


def training_section(
    model: str,
    curves: Sequence[tuple[PlannedVariant, Curve]],
    conclusions: pd.DataFrame,
    method: str,
) -> Section:
    by_conclusion = conclusions.groupby(["setting", "about", "claim"], sort=False)
    courses = [_Course.of(rows) for _, rows in by_conclusion]
    finding, grid = " ".join(each.sentence for each in courses), None
    if len(courses) > _MOST_TOLD:
        outcomes = Counter(each.outcome for each in sorted(courses, key=lambda each: each.order))
        counts = listed([f"{n:,} {outcome}" for outcome, n in outcomes.items()])
        finding = f"Of {len(courses):,} conclusions about {model}, {counts}."
        cells = [[each.statement, each.outcome, each.at_last] for each in courses]
        grid = Grid(["Conclusion", "Outcome", "At the last checkpoint"], cells)
    return Section(
        title=f"{model} over training",
        finding=finding,
        method=f"{method} A conclusion begins at the first checkpoint from which it keeps holding.",
        plots=list(_training_plots(model, curves)),
        grid=grid,
    )


@dataclass(frozen=True)
class _Course:
    """What became of one conclusion over training."""

    statement: str
    outcome: str
    order: float
    at_last: str

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        kept, last = rows[rows["holds"].eq(True)[::-1].cummin()[::-1]], rows.iloc[-1]
        order = math.inf if kept.empty else kept["checkpoint"].iloc[0]
        if pd.isna(last["holds"]):
            outcome = "could not be tested at the last checkpoint"
        elif kept.empty:
            outcome = "did not hold at the last checkpoint"
        elif len(kept) == len(rows):
            outcome = "held at every checkpoint"
        else:
            outcome = f"held from checkpoint {level_text(order)} on"
        setting = f"With {last['setting']}, " if last["setting"] else ""
        where = f"from layer {last['layer']}, " if pd.notna(last["layer"]) else ""
        value = f"{last['measure'].lower()} {number(last['value'], 2)}"
        return cls(f"{setting}{last['about']} {last['claim']}", outcome, order, where + value)

    @property
    def sentence(self) -> str:
        return f"“{self.statement}” {self.outcome} (at the last: {self.at_last})."


def _training_plots(model: str, curves: Sequence[tuple[PlannedVariant, Curve]]) -> Iterator[Plot]:
    parts = defaultdict[str, dict[str, list[pd.DataFrame]]](lambda: defaultdict(list))
    baselines = defaultdict[str, dict[str, dict[str, float]]](dict)
    for variant, curve in curves:
        title = ", ".join(filter(None, [setting_of(variant), curve.about]))
        rows = curve.rows[["layer", "value", "low", "high"]]
        rows = rows.astype(dict.fromkeys(["value", "low", "high"], float))
        parts[curve.measure][title].append(rows.assign(checkpoint=variant.labels["checkpoint"]))
        baselines[curve.measure][title] = curve.baselines
    for measure, by_title in parts.items():
        frames = {title: pd.concat(each) for title, each in by_title.items()}
        yield Plot(
            file_stem("training", model, measure),
            training_figure(frames, baselines[measure], measure),
            f"{measure} over training, in up to {MAX_LINES} evenly spaced layers; deeper ones are "
            "darker. Bands, where there are any, are 95% intervals.",
        )


def _some(items: list[str]) -> str:
    more = len(items) - _MOST_NAMED
    return "; ".join(items[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")
