"""What each kind of study concludes, and what it plots over training, from one variant's tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

Load = Callable[[str], pd.DataFrame]


@dataclass(frozen=True)
class Conclusion:
    about: str
    claim: str
    holds: bool | None
    """None where the variant has no value."""
    measure: str
    value: float
    layer: str | None = None


@dataclass(frozen=True)
class Curve:
    """One value for each layer, in order, and what to hold them against."""

    measure: str
    about: str
    rows: pd.DataFrame
    """`layer`, `value`, and the interval `low` and `high`."""
    baselines: dict[str, float]


@dataclass(frozen=True)
class Measures:
    conclusions: Callable[[Load], Iterator[Conclusion]]
    curves: Callable[[Load], Iterator[Curve]]
    method: str


def _name(model: object, weights: object) -> str:
    usual = weights in ("imagenet", "pretrained", "taskonomy", "onnx")
    return (
        str(model)
        if usual
        else f"{model} ({'own weights' if weights == 'checkpoint' else weights})"
    )


def _in_all(verdicts: pd.Series, values: pd.Series) -> bool | None:
    return bool(verdicts.all()) if values.notna().any() else None


def _unit_measures(load: Load) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each measure, its claim, and the targets' `value` and `baseline` by network and layer."""
    counts, types, ranges = map(load, ("selective_counts", "unit_type_counts", "effective_range"))
    # Recorded neurons have no layer, and are the same in every variant.
    counts, types = (each[each["layer"].notna()] if len(each) else each for each in (counts, types))
    if len(counts):
        targets = counts["class"].isin(load("class_tuning").get("class", counts["class"]))
        rows = counts[targets].assign(
            value=counts["n_units"], baseline=counts.get("n_chance_high", 0)
        )
        yield "Selective units", "has more selective units than chance gives", rows
    if len(types):
        rows = types.assign(value=types["n_invariant"], baseline=0)
        yield "Invariant units", "has invariant units", rows
    if len(ranges):
        keys = ["class", "stimulus_seed"]
        if ranges["extent"].isna().all():  # A nominal factor counts levels.
            ranges = ranges.assign(extent=ranges["n_levels"])
        pixels = ranges[ranges["source"] == "pixels"].set_index(keys)["extent"].rename("baseline")
        rows = ranges[ranges["source"] == "responses"].join(pixels, on=keys)
        yield "Effective range", "has a wider range than pixels", rows.assign(value=rows["extent"])


def _unit_conclusions(load: Load) -> Iterator[Conclusion]:
    for measure, claim, rows in _unit_measures(load):
        for (model, layer, target), own in rows.groupby(["model", "layer", "class"], sort=False):
            values = own["value"].astype(float)
            baselines = own["baseline"].astype(float)
            holds, about = (
                _in_all(values > baselines, values - baselines),
                f"{model}, {layer}, {target}",
            )
            if measure == "Effective range":
                # Factors have different units, and this has none.
                times = values / baselines.where(baselines > 0)
                yield Conclusion(about, claim, holds, "Range over the pixels' range", times.mean())
            else:
                yield Conclusion(about, claim, holds, measure, values.mean())


def _unit_curves(load: Load) -> Iterator[Curve]:
    for measure, _, rows in _unit_measures(load):
        for target, own in rows.astype({"value": float}).groupby("class", sort=False):
            means = own.groupby("layer", sort=False, as_index=False)[["value"]].mean()
            is_range = measure == "Effective range"
            pixels = {"Pixels": own["baseline"].astype(float).mean()} if is_range else {}
            yield Curve(measure, str(target), means.assign(low=np.nan, high=np.nan), pixels)


def _pattern_conclusions(load: Load) -> Iterator[Conclusion]:
    for name, claim, measure, column in (
        ("onset", "becomes more invariant than pixels", "Final invariance", "final_invariance"),
        ("crossover", "becomes more like the invariant region", "Depth of the crossover", "depth"),
    ):
        rows = load(name)
        for who, own in rows.groupby(["source", "weights"], sort=False) if len(rows) else ():
            never = own["share_never"].astype(float)
            holds = _in_all((never <= 0.05) & (own["outcome"] != "never"), never)
            layer = own["layer"].iloc[0] if holds and len(own) == 1 else None
            value = own[column].astype(float).mean()
            yield Conclusion(_name(*who), claim, holds, measure, value, layer)


def _pattern_curves(load: Load) -> Iterator[Curve]:
    rows = load("invariance")
    is_layer = rows["layer_index"].astype(float) > 0
    others = rows[~is_layer].replace({"source": {"pixels": "Pixels"}})
    baselines = dict(zip(others["source"], others["invariance"].astype(float), strict=True))
    columns = {"invariance": "value", "invariance_low": "low", "invariance_high": "high"}
    yield Curve("Invariance", "", rows[is_layer].rename(columns=columns), baselines)


def _rsa_scores(load: Load) -> Iterator[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
    """By region and comparison, the networks' rows and the pixels'."""
    rows = load("rsa_scores")
    for (region, how), own in (
        rows.groupby(["region", "comparison"], sort=False) if len(rows) else ()
    ):
        own = own.astype({"score": float, "p_above_zero_corrected": float})
        yield str(region), str(how), own[own["weights"].notna()], own[own["layer_index"] == 0]


def _rsa_conclusions(load: Load) -> Iterator[Conclusion]:
    for region, how, rows, _ in _rsa_scores(load):
        for who, own in rows.groupby(["model", "weights"], sort=False):
            by_seed = own.groupby("seed", dropna=False)
            p, best = by_seed["p_above_zero_corrected"].min(), by_seed["score"].max().mean()
            claim = f"has a layer that scores above 0 for {region} ({how})"
            yield Conclusion(
                _name(*who), claim, _in_all(p < 0.05, p), f"Best {how}, {region}", best
            )


def _rsa_curves(load: Load) -> Iterator[Curve]:
    columns = {"score": "value", "ci_low": "low", "ci_high": "high"}
    for region, how, rows, pixels in _rsa_scores(load):
        ceiling = rows["ceiling_lower"].astype(float).mean()
        baselines = {"Pixels": pixels["score"].mean(), "Lower noise ceiling": ceiling}
        yield Curve(f"Score ({how})", region, rows.rename(columns=columns), baselines)


MEASURES = {
    "unit_invariance": Measures(
        _unit_conclusions,
        _unit_curves,
        "A conclusion holds in a variant if it is true of every one of its networks.",
    ),
    "pattern_invariance": Measures(
        _pattern_conclusions,
        _pattern_curves,
        "A conclusion holds in a variant if, in each of its networks, at least 95% of the draws "
        "of identities have a layer from which it stays true.",
    ),
    "rsa": Measures(
        _rsa_conclusions,
        _rsa_curves,
        "A conclusion holds in a variant if each of its networks has a layer with p < 0.05, "
        "corrected over layers.",
    ),
}
