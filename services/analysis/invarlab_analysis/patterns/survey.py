"""Networks summarised by training type and architecture."""

from typing import Any

import numpy as np
import pandas as pd

from invarlab_analysis.stats.across_networks import estimate, sign_test
from invarlab_analysis.tables import Tables

_MODEL = ["training", "family", "source", "weights"]


def model_measures(onset: pd.DataFrame, crossover: pd.DataFrame) -> pd.DataFrame:
    """A row for each model. Its seeds are averaged, so that each architecture counts once."""
    measures = onset[_MODEL].assign(final_invariance=onset["final_invariance"].astype(float))
    # Both tables have a row for every network, in one order.
    for name, rows in {"onset": onset, "crossover": crossover}.items():
        if len(rows):
            measures[f"{name}_depth"] = rows["depth"].to_numpy(float, na_value=np.nan)
            for outcome in ("never", "always"):
                share = (rows["outcome"] == outcome).where(rows["outcome"].notna())
                measures[f"{name}_{outcome}"] = share.to_numpy(float, na_value=np.nan)
    return measures.groupby(_MODEL, sort=False).mean().reset_index()


def survey_tables(models: pd.DataFrame, simulated: bool) -> Tables:
    """`simulated` says whether the crossover's regions are."""
    tables, measures = Tables(), [name for name in models if name not in _MODEL]
    for training, trained_alike in models.groupby("training", sort=False):
        families = [(None, trained_alike), *trained_alike.groupby("family")]
        for family, rows in families:
            estimates = [estimate(rows[measure].to_numpy()) for measure in measures]
            shares = [str(measure).endswith(("never", "always")) for measure in measures]
            tables.add(
                "survey",
                {
                    "training": training,
                    "family": family,
                    "measure": measures,
                    "n_models": [each.n for each in estimates],
                    "mean": [each.mean for each in estimates],
                    "mean_low": np.where(shares, np.nan, [each.ci_low for each in estimates]),
                    "mean_high": np.where(shares, np.nan, [each.ci_high for each in estimates]),
                    "simulated": [
                        simulated and str(name).startswith("crossover") for name in measures
                    ],
                },
            )
    if records := against_random(models):
        tables.add_records("training_effect", records)
    return tables


def against_random(models: pd.DataFrame) -> list[dict[str, Any]]:
    """The final invariance of trained models, less that of random ones of the same name."""
    final = models.groupby(["training", "source"])["final_invariance"].mean().unstack("training")
    records = []
    for training in final.columns.drop("random") if "random" in final else []:
        if len(gains := (final[training] - final["random"]).dropna().to_numpy()):
            gain = estimate(gains)
            records.append(
                {
                    "training": training,
                    "n_models": gain.n,
                    "n_higher": int((gains > 0).sum()),
                    "gain": gain.mean,
                    "gain_low": gain.ci_low,
                    "gain_high": gain.ci_high,
                    "p": sign_test(gains, 0).p,
                }
            )
    return records
