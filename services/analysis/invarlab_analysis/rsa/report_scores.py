"""The report's sections on models against regions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from invarlab_analysis.figures.rsa import FEW_NETWORKS, ranking, scores_by_layer
from invarlab_analysis.file_names import file_stem
from invarlab_analysis.populations.method import NetworkName, Results
from invarlab_analysis.report.sections import Grid, Plot, Section, counted
from invarlab_analysis.rsa import wording
from invarlab_analysis.rsa.baselines import STORED, model_title
from invarlab_analysis.rsa.wording import p_cell, score, span
from invarlab_analysis.stats.corrections import corrected
from invarlab_core.specs.rsa_study import RsaStudySpec

_REGIONS_DRAWN = 6
_MODELS_LISTED = 20
_KEY = ["network", "layer_index", "region", "comparison"]
_HEADER = ["Score", "95% interval", "Held out", "p, above 0", "p, below ceiling"]


def network_title(model: str, weights: str | None, seed: float | None) -> str:
    if pd.isna(weights):
        return "raw pixels"
    if weights == STORED:
        return model
    return f"{model} ({weights}{'' if pd.isna(seed) else f', seed {seed:.0f}'})"


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    """With `network`, which tells models apart, and numbers that are numbers even if missing."""
    names = list(map(network_title, table["model"], table["weights"], table["seed"]))
    numeric = table.filter(regex="score$|^ci_|^p_|^ceiling_").columns
    return table.astype(dict.fromkeys(numeric, float)).assign(network=names)


def score_sections(spec: RsaStudySpec, results: Results, n_draws: int) -> list[Section]:
    scores, chosen = results.table("rsa_scores"), results.table("rsa_best_layers")
    if scores.empty:
        return []
    scores = _titled(scores)
    best = scores.iloc[:0].assign(held_out_score=0.0, n_layers=0)
    if not chosen.empty:
        best = scores.merge(_titled(chosen)[[*_KEY, "held_out_score", "n_layers"]], on=_KEY)
    best = best[best["comparison"] == spec.comparisons[0]]
    best = best.sort_values("score", ascending=False, kind="stable")
    regions = list(scores["region"].unique())
    sections = [
        _region(spec, results.networks, scores[scores["region"] == region], best, n_draws)
        for region in regions[:_REGIONS_DRAWN]
    ]
    if len(regions) > _REGIONS_DRAWN:
        leaders = _entries(best[best["layer_index"] > 0]).drop_duplicates("region")
        rows = [[row["region"], row["title"], *_cells(row)] for _, row in leaders.iterrows()]
        sections.append(
            Section(
                "All regions",
                f"Models were scored against {len(regions):,} regions, of which the first "
                f"{_REGIONS_DRAWN} are drawn.",
                f"The highest {wording.in_sentence(spec.comparisons[0])} in each region.",
                grid=Grid(["Region", "Model and layer", *_HEADER], rows),
            )
        )
    return sections


def _entries(rows: pd.DataFrame) -> pd.DataFrame:
    titles = [
        model_title(network, layer) if index else "Raw pixels"
        for network, layer, index in rows[["network", "layer", "layer_index"]].to_numpy()
    ]
    return rows.assign(
        title=titles, held_out_score=rows["held_out_score"].where(rows["n_layers"] > 1)
    )


def _cells(row: pd.Series) -> list[str]:
    return [
        score(row["score"]),
        span(row["ci_low"], row["ci_high"]),
        score(row["held_out_score"]),
        p_cell(row["p_above_zero_corrected"]),
        p_cell(row["p_below_ceiling_corrected"]),
    ]


def _region(
    spec: RsaStudySpec,
    networks: Sequence[NetworkName],
    rows: pd.DataFrame,
    best: pd.DataFrame,
    n_draws: int,
) -> Section:
    region, comparison = rows["region"].iloc[0], spec.comparisons[0]
    main, best = rows[rows["comparison"] == comparison], best[best["region"] == region]
    title = f"Models against {region}"
    if best.empty:
        return Section(title, f"In {region}, no model could be scored: {main['note'].iloc[-1]}.")
    # A network is listed with its best layer, and every given RDM on its own.
    given = main[(main["weights"] == STORED) & main["score"].notna()]
    entries = pd.concat([best, given]).drop_duplicates(_KEY)
    entries = _entries(entries.sort_values("score", ascending=False, kind="stable"))
    shown = entries[(entries["layer_index"] == 0) | (np.arange(len(entries)) < _MODELS_LISTED)]
    plots = [_by_layer(region, networks, rows)] if networks else []
    if len(networks) != 1 or not given.empty:
        part = f", for the highest {_MODELS_LISTED}" if len(shown) < len(entries) else ""
        caption = f"{title}{part}. A network is shown with its best layer."
        drawing = ranking(shown, wording.as_title(comparison))
        plots.append(Plot(f"rsa-models-{file_stem(region)}", drawing, caption))
    cells = [[row["title"], *_cells(row)] for _, row in shown.iterrows()]
    return Section(
        title,
        _finding(region, entries, main, spec.correction),
        wording.scores_method(spec, rows, n_draws),
        plots,
        Grid(["Model and layer", *_HEADER], cells),
    )


def _by_layer(region: str, networks: Sequence[NetworkName], rows: pd.DataFrame) -> Plot:
    training = {network_title(**each.columns): each.training for each in networks}
    layers = rows.assign(training=rows["network"].map(training)).dropna(subset="training")
    lines = (
        "Bands are 95% intervals."
        if len(networks) <= FEW_NETWORKS
        else f"Each line is one of {len(networks):,} networks, coloured by its training."
    )
    return Plot(
        f"rsa-layers-{file_stem(region)}",
        scores_by_layer(layers, rows[rows["layer_index"] == 0], wording.as_title),
        f"Each layer against {region}, as a mean over subjects. {lines} A gap is a layer without "
        "a score.",
    )


def _finding(region: str, entries: pd.DataFrame, rows: pd.DataFrame, correction: str) -> str:
    pixels, models = entries[entries["layer_index"] == 0], entries[entries["layer_index"] > 0]
    top = (pixels if models.empty else models).iloc[0]
    rivals = rows[(rows["layer_index"] > 0) & rows["score"].notna()]
    name, who = wording.in_sentence(top["comparison"]), top["title"]
    among = f"{counted(len(rivals), 'RDM')} of {counted(rivals['network'].nunique(), 'model')}"
    # The top score is picked from all models' layers, so its p is corrected over them all.
    tested = pixels if models.empty else rivals
    p = corrected(tested["p_above_zero"].to_numpy(), correction)
    own = (tested["network"] == top["network"]) & (tested["layer_index"] == top["layer_index"])
    value = wording.detailed(top, float(p[own.to_numpy()][0]), len(rivals) > 1)
    clauses = [
        f"the highest {name} among {among} was {value}, for {who}"
        if len(rivals) > 1
        else f"{name} for {'raw pixels' if models.empty else who} was {value}"
    ]
    networks = models[models["weights"] != STORED]
    if top["weights"] == STORED and not networks.empty:
        best = networks.iloc[0]
        clauses.append(f"the highest of a network was {score(best['score'])}, for {best['title']}")
    if not (pixels.empty or models.empty):
        clauses.append(f"raw pixels scored {score(pixels['score'].iloc[0])}")
    if pd.notna(top["ceiling_lower"]):
        clauses.append(f"the noise ceiling was {span(top['ceiling_lower'], top['ceiling_upper'])}")
    return f"In {region} ({counted(top['n_subjects'], 'subject')}), {'; '.join(clauses)}."
