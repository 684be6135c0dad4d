"""How the report words what was done with recorded neurons."""

from collections.abc import Sequence

import pandas as pd

from invarlab_analysis.report.sections import listed
from invarlab_core.specs.unit_settings import Detection, Selectivity, UnitTypes

_MAX_NAMED = 4
PSEUDO = (
    "A subject's channels in a region are read as one population. Sites that were recorded apart "
    "form a pseudo-population, which lacks their shared noise."
)
_SPLITS = {
    "identity": "Where trials are divided by identity, false-discovery control and the held-out "
    "tests take each identity's mean as one sample, and are missing if identities are too few.",
    "run": "Where trials are divided by run, the results hold for the identities shown.",
    "repeat": "Where trials are divided by repeat, the results hold for the identities shown.",
}


def some(phrases: Sequence[str]) -> str:
    more = len(phrases) - _MAX_NAMED
    return "; ".join(phrases[:_MAX_NAMED]) + f"; the table has {more} more" * (more > 0)


def selectivity_method(recorded: pd.DataFrame, settings: Selectivity) -> str:
    used = recorded[["n_choosing", "n_classifying", "n_testing"]].sum()
    sentences = [
        "A neuron is selective when one class gives its largest mean response, and differs from "
        f"every other class (two-sided rank-sum tests, p < {settings.alpha:g}). Trials "
        "are the samples, with all levels pooled.",
        f"Of {recorded['n_trials'].sum():,} trials, {used.iloc[0]:,} choose the neurons, "
        f"{used.iloc[1]:,} classify them and {used.iloc[2]:,} test detection.",
        *(text for split, text in _SPLITS.items() if (recorded["split"] == split).any()),
    ]
    if unused := recorded["n_trials"].sum() - used.sum():
        sentences.append(
            f"The other {unused:,} are left out, so that every class has as many identities and "
            "repeats as the one with fewest."
        )
    if settings.permutations:
        moved = {
            "whole identities" if n > 1 else "trials" for n in recorded["n_identities_choosing"]
        }
        sentences.append(
            f"Chance is the mean count over {settings.permutations:,} permutations of "
            f"{' or '.join(sorted(moved))} between classes."
        )
    sentences.append(
        f"False discoveries are held to {settings.false_discovery_rate:g} over all neurons. On the "
        "trials that did not choose it, a neuron keeps its class if that still has the largest "
        f"mean, and passes again if all right-tailed tests give p < {settings.held_out_alpha:g}."
    )
    if recorded["simulated"].any():
        sentences.append("Simulated regions are made-up data, and say nothing about any brain.")
    return " ".join([*sentences, PSEUDO])


def types_method(settings: UnitTypes) -> str:
    return (
        "One-way ANOVA over the levels, on trials that did not choose the neurons. Invariant: "
        f"p ≥ {settings.alpha:g}, which weak or noisy neurons and few trials also give. "
        "Specific: a smaller p, and a single peak. Equivalent is a separate test, on all held-out "
        f"trials: at p < {settings.alpha:g}, no two levels differ by {settings.margin:g} of "
        "the neuron's preference for its class over the others."
    )


def detection_method(recorded: pd.DataFrame, settings: Detection) -> str:
    references = listed(list(dict.fromkeys(map(str, recorded["reference"]))))
    return (
        f"A linear SVM (C = {settings.c:g}) on raw responses tells a target's trials from as many "
        f"of other classes, over {settings.repeats} draws. The reference is "
        f"{references}. Test trials neither chose nor classified the neurons, and show other "
        "identities where a class has several. Groups are sampled down to the smaller of the first "
        f"two that has any, and a group's mean is over the targets that have it. {PSEUDO}"
    )
