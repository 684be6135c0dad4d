"""Each region as a target for each comparison, with its noise ceiling."""

from collections.abc import Mapping, Sequence

import numpy as np

from invarlab_analysis.populations.method import Context
from invarlab_analysis.rsa.measuring import Cells, Geometry, joined_notes
from invarlab_analysis.rsa.scoring import estimates
from invarlab_analysis.rsa.targets import Target, Targets
from invarlab_analysis.stats.arrays import Floats, mean_of_defined
from invarlab_analysis.stats.rdm_ceiling import Ceiling, noise_ceiling
from invarlab_analysis.stats.rdm_comparisons import CKA
from invarlab_analysis.stats.rdm_inference import Samples
from invarlab_analysis.tables import Tables
from invarlab_core.specs.rsa_study import RsaStudySpec


def targets_of(
    context: Context[RsaStudySpec],
    regions: Mapping[str, Sequence[Geometry]],
    samples: Samples,
    tables: Tables,
) -> Targets:
    spec, targets = context.spec, []
    for region, subjects in regions.items():
        rdms = np.array([each.rdm.usable for each in subjects])
        absent = Cells(np.full(rdms.shape[1], np.nan), "it has an RDM, and no responses")
        has_responses = any(each.euclidean for each in subjects)
        for comparison in [*spec.comparisons, *[CKA] * has_responses]:
            cells = [each.cells(comparison) or absent for each in subjects]
            faults = [each.fault for each in cells]
            own = np.array([each.usable for each in cells]) if comparison == CKA else rdms
            ceiling = _ceiling(context, comparison, own, samples)
            names = [each.name for each in subjects]
            targets.append(Target(region, comparison, names, faults, own, ceiling))
            _add_ceiling(targets[-1], samples, spec, tables)
    return Targets(targets, samples)


def _ceiling(
    context: Context[RsaStudySpec], comparison: str, rdms: Floats, samples: Samples
) -> Ceiling:
    counts = samples.counts[: samples.draws.stop]
    lower = np.full((len(counts), len(rdms)), np.nan)
    upper, sway = np.full((2, len(rdms)), np.nan)
    usable = ~np.isnan(rdms).all(axis=1)
    if usable.sum() > 1:
        found = noise_ceiling(comparison, rdms[usable], counts, context.cores)
        lower[:, usable], upper[usable], sway[usable] = found.lower, found.upper, found.sway
    return Ceiling(lower, upper, sway)


def _add_ceiling(target: Target, samples: Samples, spec: RsaStudySpec, tables: Tables) -> None:
    ceiling, n = target.ceiling, len(target.usable)
    lower = estimates((ceiling.lower + ceiling.sway)[:, None], target, samples, spec)
    # Two subjects give one and the same value, whose spread over subjects is unknown.
    unknown = n == 2 and "subjects" in spec.bootstrap.over
    notes = [
        target.note,
        "too little data for an interval" if n > 1 and np.isnan(lower["ci_low"][0]) else None,
        "a noise ceiling needs two subjects" if n < 2 else None,
        "its interval over subjects needs three" if unknown else None,
    ]
    tables.add(
        "rsa_ceilings",
        {
            "region": target.region,
            "comparison": target.comparison,
            "lower": mean_of_defined(ceiling.lower[0]),
            "lower_ci_low": None if unknown else lower["ci_low"],
            "lower_ci_high": None if unknown else lower["ci_high"],
            "upper": mean_of_defined(ceiling.upper),
            "n_subjects": n,
            "n_stimuli": lower["n_stimuli"],
            "note": joined_notes(notes),
        },
    )
