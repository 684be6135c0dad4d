"""The report. However many networks and regions there are, it draws and lists a bounded few."""

import pandas as pd

from invarlab_analysis.figures.rsa import heat_maps
from invarlab_analysis.populations.method import Carried, Context, Report, Results
from invarlab_analysis.report.sections import Grid, Plot, Section, counted, listed
from invarlab_analysis.rsa import wording
from invarlab_analysis.rsa.baselines import STORED
from invarlab_analysis.rsa.report_scores import network_title, score_sections
from invarlab_analysis.rsa.wording import score, span
from invarlab_core.specs.rsa_study import RsaStudySpec

_NETWORKS_DRAWN = 3
_REGIONS_NAMED = 4
_ROWS_LISTED = 40
_HEAT_MAPS = (
    "Stimuli are in the order of the RDM files, and each scale runs from the 1st to the 99th "
    "percentile. The diagonal and missing cells are grey."
)


def report(context: Context[RsaStudySpec], results: Results) -> Report:
    spec, carried, rdms = context.spec, results.carried(None), results.table("rsa_rdms")
    recorded = rdms["region"].notna()
    sections = score_sections(spec, results, int(carried["n_draws"]))
    if recorded.any():
        sections.append(_recordings(spec, results.table("rsa_ceilings"), rdms[recorded], carried))
    if not (pairs := results.table("rsa_regions")).empty:
        sections.append(_between_regions(spec, pairs))
    if not recorded.all():
        sections.append(_models(spec, results, rdms[~recorded], carried))
    return Report(sections)


def _maps(name: str, caption: str, carried: Carried, key: str, rdms: pd.DataFrame) -> Plot:
    titles, n = carried[f"{key}preview_titles"].tolist(), int(rdms["n_stimuli"].iloc[0])
    previews = carried[f"{key}previews"]
    drawing = heat_maps(titles, previews, n, wording.distances(rdms))
    averaged = " Neighbouring stimuli are averaged." * (previews.shape[1] < n)
    return Plot(name, drawing, f"{caption} {_HEAT_MAPS}{averaged}")


def _recordings(
    spec: RsaStudySpec, ceilings: pd.DataFrame, rdms: pd.DataFrame, carried: Carried
) -> Section:
    ceilings = ceilings.astype(dict.fromkeys(ceilings.filter(regex="^lower|^upper").columns, float))
    main = ceilings[ceilings["comparison"] == spec.comparisons[0]]
    known = main.dropna(subset="lower")
    spans = [
        f"{span(row['lower'], row['upper'])} in {row['region']}"
        for _, row in known.head(_REGIONS_NAMED).iterrows()
    ]
    regions = _some(list(main["region"]), "region")
    finding = (
        f"The noise ceiling of {wording.in_sentence(spec.comparisons[0])} was "
        f"{listed(spans)}{', among others' * (len(known) > len(spans))}."
        if spans
        else f"There is no noise ceiling for {regions}: it needs usable RDMs of two subjects."
    )
    remarks = rdms.dropna(subset="note").groupby("note", sort=False).size().head(_REGIONS_NAMED)
    method = [
        f"RDMs hold {wording.distances(rdms)}; the normalisation of channels is {spec.normalise}.",
        "The lower ceiling is each subject against the pooled RDM of the others, and the upper "
        "against that of all.",
        *(f"Note on {counted(n, 'RDM')}: {note}." for note, n in remarks.items()),
    ]
    rows = [
        [
            row["region"],
            wording.as_title(row["comparison"]),
            str(row["n_subjects"]),
            score(row["lower"]),
            span(row["lower_ci_low"], row["lower_ci_high"]),
            score(row["upper"]),
        ]
        for _, row in (ceilings if len(ceilings) <= _ROWS_LISTED else main).iterrows()
    ]
    header = ["Region", "Comparison", "Subjects", "Lower", "95% interval", "Upper"]
    drawn = len(carried["region_preview_titles"])
    which = "each region" if drawn == len(main) else f"the first {drawn} regions"
    plot = _maps(
        "rsa-rdms-regions", f"The mean RDM of n subjects in {which}.", carried, "region_", rdms
    )
    return Section("Recordings", finding, " ".join(method), [plot], Grid(header, rows))


def _some(names: list[str], noun: str) -> str:
    more = [counted(len(names) - _REGIONS_NAMED, f"more {noun}")] * (len(names) > _REGIONS_NAMED)
    return listed([*names[:_REGIONS_NAMED], *more])


def _between_regions(spec: RsaStudySpec, pairs: pd.DataFrame) -> Section:
    title, name = "Regions against one another", wording.in_sentence(spec.comparisons[0])
    pairs = pairs.astype(dict.fromkeys(["score", "ci_low", "ci_high"], float))
    pairs = pairs[pairs["comparison"] == spec.comparisons[0]].dropna(subset="score")
    if pairs.empty:
        return Section(title, "No two regions have RDMs that can be compared.")
    pairs = pairs.sort_values("score", ascending=False, kind="stable")
    top = pairs.iloc[0]
    rows = [
        [row["region"], row["predictor"], score(row["score"]), span(row["ci_low"], row["ci_high"])]
        for _, row in pairs.head(_ROWS_LISTED).iterrows()
    ]
    method = [
        "Each subject of a region is scored against the pooled RDM of another region. Where that "
        "has several subjects, the subject's own data are left out of it.",
        f"These are the highest {len(rows)} of {len(pairs):,} pairs." * (len(rows) < len(pairs)),
        *(f"Note: {note}." for note in pairs["note"].dropna().unique()[:_REGIONS_NAMED]),
    ]
    return Section(
        title,
        f"Between regions, the highest {name} was {score(top['score'])}, for {top['region']} "
        f"against {top['predictor']}.",
        " ".join(filter(None, method)),
        grid=Grid(["Region", "Against", "Score", "95% interval"], rows),
    )


def _models(spec: RsaStudySpec, results: Results, rdms: pd.DataFrame, carried: Carried) -> Section:
    plots = []
    given = rdms["weights"] == STORED
    baseline = given | (rdms["layer_index"] == 0)
    if baseline.any():
        caption = "The RDMs that come from no network of the study."
        plots.append(_maps("rsa-rdms-baselines", caption, carried, "model_", rdms[baseline]))
    for each in results.networks[:_NETWORKS_DRAWN]:
        caption = f"Evenly spaced layers of {network_title(**each.columns)}."
        own = results.carried(each)
        plots.append(_maps(f"rsa-rdms-{each.stem}", caption, own, "", rdms[~baseline]))
    sources = ["the raw pixels"] if (rdms["layer_index"] == 0).any() else []
    if results.networks:
        networks = counted(len(results.networks), "network")
        sources.append(f"{counted(int((~baseline).sum()), 'layer')} of {networks}")
    if given.any():
        sources.append(f"what was given as {_some(list(rdms['model'][given].unique()), 'model')}")
    faulty = rdms[~rdms["usable"].astype(bool)]
    reasons = faulty.groupby(["model", "note"], sort=False).size().head(_ROWS_LISTED).reset_index()
    rows = [[model, note, f"{n:,}"] for model, note, n in reasons.to_numpy()]
    more = len(results.networks) > _NETWORKS_DRAWN
    return Section(
        "Models' RDMs",
        f"RDMs of {rdms['n_stimuli'].iloc[0]:,} stimuli were stored for {listed(sources)}"
        + (f"; {len(faulty):,} cannot be compared." if rows else "."),
        f"They hold {wording.distances(rdms)}; the normalisation of units is {spec.normalise}. "
        "All are in the folder rdms, as files that rsatoolbox loads."
        + f" The first {_NETWORKS_DRAWN} networks are drawn."
        * more,
        plots,
        Grid(["Model", "Why it cannot be compared", "Layers"], rows) if rows else None,
    )
