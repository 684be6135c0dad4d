"""Looks up what a study measured for each published claim."""

import math
import tomllib
from importlib.resources import files
from typing import Any, Literal

from invarlab_analysis.claims import verdicts
from invarlab_analysis.studies.analysis import LayerResults
from invarlab_core.specs.base import Spec
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.unit_design import PUBLISHED_TARGETS
from invarlab_core.specs.unit_layers import is_published_model
from invarlab_core.specs.unit_study import PUBLISHED_NETWORKS

N_PUBLISHED_CLASSES = 9
_PUBLISHED_ANALYSES = {
    "selectivity",
    "clustering",
    "unit_types",
    "effective_range",
    "preferred_features",
    "connectivity",
    "hierarchy",
    "detection",
}


class Claim(Spec):
    """One entry of cheon2022.toml, which describes the fields."""

    text: str
    kind: Literal["value", "bound", "increase", "no difference"]
    of: str
    published: str = ""
    layer: str = "relu5"
    targets: list[str] = []  # noqa: RUF012 (pydantic copies it)
    needs_published_classes: bool = False
    value: float = 0
    sd: float | None = None
    tolerance: float | None = None
    null: float = 0
    low: float | None = None
    high: float | None = None
    departures: list[str]


def published_claims() -> list[Claim]:
    text = files(__package__).joinpath("cheon2022.toml").read_text(encoding="utf-8")
    return [Claim.model_validate(entry) for entry in tomllib.loads(text)["claims"]]


def is_replication(results: LayerResults, collection: CollectionSummary) -> bool:
    setting = (collection.source, results.model.name, results.model.weights, results.layer)
    is_published = setting == ("modelnet10", "alexnet_caffe", "random", "relu5")
    return is_published and results.design.axis.factor == "azimuth"


def judge_claims(results: LayerResults) -> list[dict[str, Any]]:
    design, changed = results.design, _changed_settings(results)
    as_published = set(design.targets) == set(PUBLISHED_TARGETS) and "classes" not in changed
    rows = []
    for claim in published_claims():
        for target in claim.targets or [""]:
            table = "summary" if claim.kind in ("value", "bound") else "tests"
            found = results.at(claim.layer).recorded(table, claim.of, target or None)
            if claim.needs_published_classes and not as_published:
                found = None
            measured, verdict = _judge(claim, found) if found else (None, "not run")
            own = [
                name
                for name in changed
                if name != "preferred_features" or "probes" in claim.departures
            ]
            rows.append(
                {
                    "claim": claim.text.format(target=target),
                    "published": claim.published or _with_sd(claim.value, claim.sd),
                    "measured": None if verdict == "not run" else measured,
                    "verdict": verdict,
                    "departures": ", ".join([*claim.departures, *(f"own {name}" for name in own)]),
                }
            )
    return rows


def _judge(claim: Claim, found: dict[str, Any]) -> tuple[str, verdicts.Verdict]:
    if claim.kind in ("increase", "no difference"):
        effect, p, n = found["effect"], found["p"], found["n"]
        return f"effect {effect:+.3g}, p = {p:.2g}, n = {n}", (
            verdicts.of_increase(found["direction"], p)
            if claim.kind == "increase"
            else verdicts.of_no_difference(p, n)
        )
    mean = found["mean"]
    measured = _with_sd(mean, found["sd"] if found["n"] > 1 else None)
    if claim.kind == "bound":
        low = -math.inf if claim.low is None else claim.low
        return measured, verdicts.of_bound(
            mean, low, math.inf if claim.high is None else claim.high
        )
    tolerance = claim.tolerance or (
        2 * claim.sd if claim.sd else abs(claim.value - claim.null) / 10
    )
    return measured, verdicts.of_value(mean, claim.value, tolerance, claim.null)


def _with_sd(value: float, sd: float | None) -> str:
    def short(number: float) -> str:
        text = f"{number:.1f}" if abs(number) >= 10 else f"{round(number, 7):.3g}"
        # A spreadsheet takes text that starts with a hyphen for a formula.
        return text.removesuffix(".0").replace("-", "\N{MINUS SIGN}")

    return short(value) if sd is None else f"{short(value)} ± {short(sd)}"


def _changed_settings(results: LayerResults) -> list[str]:
    """The parts of the spec in which this study leaves the published design."""
    design, spec = results.design, results.design.spec
    defaults = type(spec)(kind=spec.kind, collection=spec.collection)
    published = [name for name in design.analyses if name in _PUBLISHED_ANALYSES]
    changed = [name for name in published if getattr(spec, name) != getattr(defaults, name)]
    others = {
        "levels": spec.listed_levels is not None,
        "stimuli": spec.stimuli.recipe != defaults.stimuli.recipe,
        "classes": len(design.classes) != N_PUBLISHED_CLASSES or "bathtub" in design.classes,
        "seeds": len(results.model.seeds) != PUBLISHED_NETWORKS,
        "model": not is_published_model(results.model),
    }
    return [*changed, *(name for name, differs in others.items() if differs)]
