"""What recordings say on their own: noise ceilings, and regions against one another."""

from collections.abc import Mapping, Sequence

import numpy as np

from invarlab_analysis.populations.method import Context
from invarlab_analysis.rsa.measuring import CKA, Cells, Geometry, joined_notes
from invarlab_analysis.rsa.scoring import estimates
from invarlab_analysis.rsa.targets import Target, Targets
from invarlab_analysis.stats.arrays import Floats, Indices, mean_of_defined
from invarlab_analysis.stats.rdm_ceiling import Ceiling, Pool, noise_ceiling
from invarlab_analysis.stats.rdm_comparisons import compare_rdms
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
            ceiling = _ceiling(context, comparison, own, _usable(faults), samples)
            names = [each.name for each in subjects]
            targets.append(Target(region, comparison, names, faults, own, ceiling))
            _add_ceiling(targets[-1], samples, spec, tables)
    return Targets(targets, samples)


def _usable(faults: Sequence[str | None]) -> Indices:
    return np.flatnonzero([not fault for fault in faults])


def _ceiling(
    context: Context[RsaStudySpec], comparison: str, rdms: Floats, usable: Indices, samples: Samples
) -> Ceiling:
    counts = samples.counts[: samples.draws.stop]
    lower = np.full((len(counts), len(rdms)), np.nan)
    upper, sway = np.full((2, len(rdms)), np.nan)
    if len(usable) > 1:
        found = noise_ceiling(comparison, rdms[usable], counts, context.keep_going)
        lower[:, usable], upper[usable], sway[usable] = found.lower, found.upper, found.sway
    return Ceiling(lower, upper, sway)


def _add_ceiling(target: Target, samples: Samples, spec: RsaStudySpec, tables: Tables) -> None:
    ceiling, n = target.ceiling, len(_usable(target.faults))
    # Two subjects give one and the same value, whose spread over subjects is unknown.
    lower = estimates((ceiling.lower + ceiling.sway)[:, None], target, samples, spec)
    unknown = n == 2 and "subjects" in spec.bootstrap.over
    notes = [
        lower["note"][0] if n > 1 else target.note,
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


def compare_regions(context: Context[RsaStudySpec], targets: Targets, tables: Tables) -> None:
    """Each subject of a region against another region's pool. A subject's noise is alike in all
    regions, so that subject stays out of the pool."""
    samples = targets.samples
    counts = samples.counts[: samples.draws.stop]
    for comparison, regions in targets.by_comparison().items():
        for source in regions:
            others = [each for each in regions if each is not source]
            usable = _usable(source.faults)
            if not (others and len(usable)):
                continue
            names, pool = [source.subjects[at] for at in usable], source.rdms[usable]
            if len(usable) > 1:
                pooled = Pool.of(comparison, pool)
                pool = np.array([*map(pooled.without, range(len(usable))), pooled.without()])
            subjects = [name for each in others for name in each.subjects]
            rows = np.array([names.index(name) if name in names else -1 for name in subjects])
            used, rows = np.unique(rows % len(pool), return_inverse=True)
            wanted = np.arange(len(used))[:, None] == rows
            rdms = np.vstack([each.rdms for each in others])
            scores = compare_rdms(comparison, pool[used], rdms, counts, wanted, context.keep_going)
            paired = scores[:, rows, np.arange(len(rows))]
            ends = np.cumsum([len(each.subjects) for each in others])[:-1]
            for target, part in zip(others, np.split(paired, ends, axis=1), strict=True):
                columns = estimates(part[:, None], target, samples, context.spec)
                shared = len(names) == 1 and names[0] in target.subjects
                warning = "one subject may be on both sides, whose noise would raise the score"
                columns["note"] = joined_notes([*columns["note"], warning if shared else None])
                where = {"region": target.region, "predictor": source.region}
                tables.add("rsa_regions", where | {"comparison": comparison} | columns)
