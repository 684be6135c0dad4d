"""What the report calls things."""

import pandas as pd

from invarlab_analysis.report.sections import counted, listed, number, p_value
from invarlab_analysis.stats.rdm_comparisons import COMPARISONS
from invarlab_core.specs.rsa_study import RsaStudySpec

_DISTANCES = {"euclidean": "squared Euclidean distance per channel"}
_CORRECTIONS = {"fdr": "for the false discovery rate", "holm": "by Holm's method"}


def in_sentence(comparison: str) -> str:
    return COMPARISONS[comparison].name


def as_title(comparison: str) -> str:
    name = in_sentence(comparison)
    return name[0].upper() + name[1:]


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


def detailed(row: pd.Series, p: float, among_several: bool) -> str:
    """A score with whatever is known of it."""
    held_out = row["held_out_score"]
    details = {
        f"95% interval {span(row['ci_low'], row['ci_high'])}": row["ci_low"],
        f"p {p_value(p)} against 0{', corrected over all of them' if among_several else ''}": p,
        f"{score(held_out)} on data held out from the choice of layer": held_out,
    }
    known = "; ".join(text for text, value in details.items() if pd.notna(value))
    return score(row["score"]) + (f" ({known})" if known else "")


def scores_method(spec: RsaStudySpec, rows: pd.DataFrame, n_draws: int) -> str:
    main = rows[rows["comparison"] == spec.comparisons[0]]
    sentences = [
        f"A score is {in_sentence(spec.comparisons[0])} between a model's RDM and a subject's, "
        "averaged over subjects.",
        _inference(spec, int(main["n_subjects"].max()), n_draws),
    ]
    if (main["layer_index"] > 0).sum() > 1:
        sentences.append(
            "The highest of many scores is too high, and its interval does not allow for that. "
            "The held-out score does, for the choice of layer but not for that among models."
        )
    if unsigned := sorted(
        each for each in set(rows["comparison"]) if not COMPARISONS[each].is_signed
    ):
        names = listed([in_sentence(each) for each in unsigned])
        sentences.append(f"Unrelated RDMs also score above 0 by {names}.")
    if unscored := int(main["score"].isna().sum()):
        sentences.append(f"No score was given to {counted(unscored, 'layer')}: see rsa_scores.")
    return " ".join(sentences)


def _inference(spec: RsaStudySpec, n_subjects: int, n_draws: int) -> str:
    over = ["subjects"] * ("subjects" in spec.bootstrap.over and n_subjects > 1)
    over += [f"stimuli ({n_draws:,} draws)"] * bool(n_draws)
    if not over:
        return "There are too few subjects or stimuli for intervals and tests."
    return (
        f"95% intervals and one-sided tests come from a bootstrap over {listed(over)}. In the "
        f"table, p is corrected over each model's layers {_CORRECTIONS[spec.correction]}."
    )
