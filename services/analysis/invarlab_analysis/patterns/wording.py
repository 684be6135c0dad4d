"""How the report of a pattern study words its numbers and its settings."""

import pandas as pd

from invarlab_analysis.figures.pattern_curves import LevelAxis
from invarlab_analysis.figures.pattern_layers import Row
from invarlab_analysis.patterns.design import Design
from invarlab_analysis.report.sections import counted, number

_NORMALISATIONS = {
    "none": "Channels and units are not normalised",
    "center": "Each channel or unit is centred over all patterns",
    "zscore": "Each channel or unit is z-scored over all patterns",
}


def value(cell: float | None, digits: int = 2) -> str:
    # Adding 0 takes the sign from a negative zero.
    return "–" if cell is None or pd.isna(cell) else number(round(cell, digits) + 0.0, digits)


def with_interval(row: Row, name: str, digits: int = 2) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    interval: str = "" if pd.isna(low) else f" ({value(low, digits)} to {value(high, digits)})"
    return value(row[name], digits) + interval


def criterion(row: Row) -> str:
    return "–" if pd.isna(row["criterion"]) else "met" if row["criterion"] else "not met"


def transition_cell(row: Row) -> str:
    if pd.isna(row["outcome"]):
        return "–"
    where = f"{row['layer_index']:.0f}" if row["outcome"] == "from_layer" else str(row["outcome"])
    return where + ("" if pd.isna(row["share_never"]) else f" ({_range(row)})")


def transition_phrase(row: Row, holds: str, fails: str) -> str:
    """`holds` is what stays true from the layer on, and `fails` what is so if none is found."""
    if pd.isna(row["outcome"]):
        return str(row["note"])
    left_out = row["n_layers"] - row["n_used"]
    details = [f"{left_out} of {row['n_layers']} layers left out"] if left_out else []
    if pd.notna(row["share_never"]):
        details.insert(
            0, f"never in {row['share_never']:.0%} of draws, always in {row['share_always']:.0%}"
        )
    if row["outcome"] == "from_layer":
        text = f"{holds} from layer {row['layer_index']:.0f} of {row['n_layers']}, {row['layer']}"
        details = [f"95% interval {_range(row)}"] * pd.notna(row["share_never"]) + details
    else:
        text = fails if row["outcome"] == "never" else f"{holds} at every layer"
    return text + (f" ({'; '.join(details)})" if details else "")


def outcomes(rows: pd.DataFrame) -> str:
    """Of a table of onsets or crossovers, by training type."""
    parts = []
    for training, group in rows.groupby("training", sort=False):
        n = group["outcome"].value_counts()
        depth = group["depth"][group["outcome"] == "from_layer"].astype(float).median()
        counts = {
            f"from a later layer (median depth {value(depth)})": n.get("from_layer", 0),
            "always": n.get("always", 0),
            "never": n.get("never", 0),
            "without a result": group["outcome"].isna().sum(),
        }
        listing = ", ".join(f"{count} {text}" for text, count in counts.items() if count)
        unsure = (group["layer"].notna() & (group["share_never"].astype(float) > 0.025)).sum()
        listing += (
            f", and never is within the interval of {unsure} that have a layer" if unsure else ""
        )
        parts.append(f"of {counted(len(group), f'{training} network')}, {listing}")
    return "; ".join(parts)


def measures_method(design: Design) -> str:
    reference = design.levels[0]
    start = "at that level" if design.same_level else "at the reference"
    tested = (
        f"at level {design.test_level}"
        if design.test_level
        else "at each level, in the table `curves`"
    )
    return (
        f"Within is Pearson's r between an identity at the reference level ({reference}) and at "
        f"another level. Across is the mean r between the identity {start} and the other "
        "identities at that level. Invariance is (within – across) / (self – across) over the "
        f"levels other than {reference}: 0 if a change of level matters as much as one of "
        f"identity, and 1 if it does not matter. {_NORMALISATIONS[design.spec.normalise]}. "
        f"Brackets hold 95% intervals over the {len(design.identities)} identities. The published "
        f"criterion, that the within interval lies above the across interval, is judged {tested}; "
        "it depends on the number of identities as much as on invariance."
    )


def level_axis(design: Design) -> LevelAxis:
    spacing = design.spec.spacing_among(design.levels)
    logarithmic, nominal = spacing == "logarithmic", spacing == "nominal"
    return LevelAxis(design.level_label, design.level_values, logarithmic, nominal)


def _range(row: Row) -> str:
    ends = [row["layer_index_low"], row["layer_index_high"]]
    return " to ".join("never" if pd.isna(end) else f"{end:.0f}" for end in ends)
