"""What the report calls things."""

import pandas as pd

from invarlab_analysis.report.sections import listed, number
from invarlab_core.specs.rsa_study import RsaStudySpec

COMPARISONS = {
    "pearson": "Pearson's r",
    "spearman": "Spearman's rho",
    "kendall_tau_a": "Kendall's tau-a",
    "whitened_cosine": "Whitened cosine",
    "cka": "Linear CKA",
}
_DISTANCES = {"euclidean": "squared Euclidean distance per channel"}
_CORRECTIONS = {"fdr": "for the false discovery rate", "holm": "by Holm's method"}


def in_sentence(comparison: str) -> str:
    return COMPARISONS[comparison].replace("Whitened", "whitened").replace("Linear", "linear")


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def distances(rdms: pd.DataFrame) -> str:
    names = ["" if pd.isna(each) else each for each in rdms["distance"].unique()]
    words = (_DISTANCES.get(n, f"{n} distance") if n else "dissimilarity as given" for n in names)
    return " or ".join(dict.fromkeys(words))


def score(value: float) -> str:
    return number(value, 3)


def span(low: float, high: float) -> str:
    return "–" if pd.isna(low) else f"{score(low)} to {score(high)}"


def p_cell(p: float) -> str:
    return "–" if pd.isna(p) else f"{p:.2g}"


def inference(spec: RsaStudySpec, n_subjects: int, n_draws: int) -> str:
    over = ["subjects"] * ("subjects" in spec.bootstrap.over and n_subjects > 1)
    over += [f"stimuli ({n_draws:,} draws)"] * bool(n_draws)
    if not over:
        return "There are too few subjects or stimuli for intervals and tests."
    return (
        f"95% intervals and one-sided tests come from a bootstrap over {listed(over)}; p is "
        f"corrected over each model's layers {_CORRECTIONS[spec.correction]}."
    )
