"""The report's sections on recorded regions."""

from collections.abc import Iterator, Sequence

import pandas as pd

from invarlab_analysis.figures.pattern_curves import curves_figure
from invarlab_analysis.figures.pattern_layers import Row
from invarlab_analysis.patterns import wording
from invarlab_analysis.patterns.design import Design
from invarlab_analysis.patterns.wording import value, with_interval
from invarlab_analysis.populations.method import Results
from invarlab_analysis.report.sections import Grid, Plot, Section, counted, listed

_MAX_NAMED = 6
_MAX_PANELS = 24
_MAX_CONTRASTS = 45
_COMPARED = {
    "between runs": "Where runs are given, every similarity, self included, is between two runs.",
    "averaged repeats": "Repeats are averaged, and self is their corrected split-half r.",
    "RDM": "RDMs are used as they are, with no normalisation or selection.",
}


def region_sections(design: Design, results: Results) -> Iterator[Section]:
    if len(results.table("regions")):
        yield _regions(design, results)
    if len(contrasts := results.table("contrasts")):
        yield _contrasts(contrasts[contrasts["measure"] == "invariance"], design)


def _regions(design: Design, results: Results) -> Section:
    # Regions have no layer, and the pixels are layer 0.
    summary, curves = (
        rows[rows["layer_index"].astype(float).fillna(0) == 0]
        for rows in map(results.table, ("invariance", "curves"))
    )
    rows = summary[summary["layer"].isna()].to_dict("records")
    n_subjects = results.table("regions").set_index("region")["n_subjects"]
    panels = [
        (f"{region}\n{counted(n_subjects[region], 'subject')}", group)
        for region, group in curves[curves["layer"].isna()].groupby("source", sort=False)
    ][:_MAX_PANELS]
    panels += [("Pixels", pixels) for pixels in [curves[curves["layer"].notna()]] if len(pixels)]
    plot = Plot(
        "region-curves",
        curves_figure(panels, wording.level_axis(design), 3 if len(panels) in (3, 5, 6) else 4),
        "Within and across similarity in each region, averaged over subjects. Bars are 95% t "
        f"intervals over {len(design.identities)} identities."
        + f" The first {_MAX_PANELS} of {len(rows)} regions are shown."
        * (len(rows) > _MAX_PANELS),
    )
    method = [wording.measures_method(design), *_handling(design, results.table("recorded"), rows)]
    grid = _grid(design, summary, results.table("region_bootstrap"))
    return Section("Recorded regions", _finding(rows), " ".join(method), [plot], grid)


def _grid(design: Design, summary: pd.DataFrame, bootstrap: pd.DataFrame) -> Grid:
    rows = summary.to_dict("records")
    columns = {
        "Source": [row["source"] for row in rows],
        "Invariance": [with_interval(row, "invariance") for row in rows],
    }
    if len(bootstrap):
        pooled = bootstrap[(bootstrap["measure"] == "invariance") & bootstrap["level"].isna()]
        cells = {row["region"]: with_interval(row, "estimate") for row in pooled.to_dict("records")}
        columns["Over subjects too"] = [cells.get(row["source"], value(None)) for row in rows]
    columns["Gap"] = [with_interval(row, "gap", 3) for row in rows]
    columns[f"Accuracy (chance 1/{design.shape[1]})"] = [
        with_interval(row, "accuracy") for row in rows
    ]
    if design.test_level:
        columns[f"Criterion at {design.test_level}"] = list(map(wording.criterion, rows))
    return Grid(list(columns), list(zip(*columns.values(), strict=True)))


def _finding(rows: Sequence[Row]) -> str:
    defined = sorted(
        (row for row in rows if pd.notna(row["invariance"])), key=lambda row: -row["invariance"]
    )
    values = [f"{with_interval(row, 'invariance')} in {row['source']}" for row in defined]
    undefined = [str(row["source"]) for row in rows if pd.isna(row["invariance"])]
    if len(rows) > _MAX_NAMED and len(values) > 1:
        return f"Over {len(values)} regions, invariance runs from {values[-1]} to {values[0]}."
    parts = [listed(values)] * bool(values) + [f"undefined in {listed(undefined)}"] * bool(
        undefined
    )
    return f"Invariance is {', and '.join(parts)}."


def _handling(design: Design, recorded: pd.DataFrame, rows: Sequence[Row]) -> Iterator[str]:
    yield from (text for way, text in _COMPARED.items() if (recorded["compared"] == way).any())
    if (threshold := design.spec.min_reliability) is None:
        yield "No channels were selected by reliability."
    elif total := recorded["n_channels"].astype(float).sum():
        yield (
            f"Channels with a split-half reliability above {threshold:g} "
            f"({recorded['n_selected'].astype(float).sum() / total:.0%} of them) were chosen on "
            "half of the runs or repeats and measured on the other half, both ways round."
        )
    if recorded["simulated"].any():
        yield "Regions marked as simulated are made-up data, and say nothing about any brain."
    for note in dict.fromkeys(row["note"] for row in rows if pd.notna(row["note"])):
        yield f"In {listed([row['source'] for row in rows if row['note'] == note])}: {note}."


def _contrasts(contrasts: pd.DataFrame, design: Design) -> Section:
    rows = contrasts.to_dict("records")
    tested = [row for row in rows if pd.notna(row["p"])]
    found = [row for row in tested if row["p_holm"] < 0.05]
    made_up = " (simulated data among them)" * bool(contrasts["simulated"].any())
    if not tested:
        finding = f"No difference between regions{made_up} could be tested: {rows[0]['note']}."
    elif not found:
        largest = max(tested, key=lambda row: abs(row["difference"]))
        finding = (
            "No difference in invariance between regions reaches p < 0.05 after Holm's correction. "
            f"The largest, {largest['region']} – {largest['minus_region']}, is "
            f"{with_interval(largest, 'difference')}."
        )
    elif len(found) <= _MAX_NAMED // 2:
        ordered = [
            (row["region"], row["minus_region"])[:: 1 if row["difference"] > 0 else -1]
            for row in found
        ]
        higher = listed([f"in {first} than in {second}" for first, second in ordered])
        finding = f"Invariance is higher {higher}, at p < 0.05 after Holm's correction."
    else:
        finding = (
            f"Invariance differs in {len(found)} of {counted(len(tested), 'pair')} of "
            f"regions{made_up}, at p < 0.05 after Holm's correction."
        )
    method = (
        f"Each difference is tested against its standard error over {design.spec.bootstraps:,} "
        "bootstrap draws, which both regions share. A test that resamples only identities holds "
        "for the recorded subject alone."
        + f" The first {_MAX_CONTRASTS} pairs are listed; the table `contrasts` has all."
        * (len(rows) > _MAX_CONTRASTS)
    )
    cells = [
        [
            f"{row['region']} – {row['minus_region']}",
            with_interval(row, "difference"),
            value(None) if pd.isna(row["p"]) else f"{row['p_holm']:.2g}",
            row["note"] if pd.isna(row["p"]) else row["resampled"],
        ]
        for row in rows[:_MAX_CONTRASTS]
    ]
    grid = Grid(["Regions", "Difference in invariance", "p (Holm)", "Resampled"], cells)
    return Section("Contrasts between regions", finding, method, grid=grid)
