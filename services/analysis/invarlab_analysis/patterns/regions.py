"""Recorded regions: their subjects' average, its bootstrap, and the contrasts between regions."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from invarlab_analysis.patterns.decoding import DecodingRows
from invarlab_analysis.patterns.design import Design
from invarlab_analysis.patterns.rows import Sources, add_similarity, add_summary
from invarlab_analysis.patterns.subjects import Subject
from invarlab_analysis.stats.arrays import Floats, mean_of_defined
from invarlab_analysis.stats.corrections import corrected
from invarlab_analysis.stats.pattern_comparisons import Comparisons
from invarlab_analysis.stats.pattern_draws import (
    MIN_RESAMPLED,
    Drawn,
    bootstrap_counts,
    jackknife_counts,
)
from invarlab_analysis.stats.pattern_intervals import (
    Summary,
    bootstrap_interval,
    likeness_ceiling,
)
from invarlab_analysis.tables import Tables


@dataclass(frozen=True, eq=False)
class _Bootstrap:
    region: str
    simulated: bool
    pooled: Mapping[str, Floats]
    """A measure's estimate and draws."""
    resampled: Mapping[str, int]
    """How many subjects and identities, of those that the draws vary."""


def measure_regions(
    tables: Tables,
    design: Design,
    regions: Mapping[str, Sequence[Subject]],
    simulated: Collection[str],
    keep_going: Callable[[], None],
) -> list[Floats]:
    """Gives each region's profiles for likeness, in a study with models."""
    counts = design.identity_counts()
    # One draw of people serves all regions, so that contrasts are paired where they can be.
    people = sorted(
        {str(each.name) for group in regions.values() if len(group) > 1 for each in group}
    )
    subject_counts = bootstrap_counts(
        max(len(people), 1), design.spec.bootstraps, design.seed("subjects")
    )
    profiles, bootstraps = [], []
    for region, subjects in regions.items():
        keep_going()
        sources = Sources(region, [each.note for each in subjects], simulated=region in simulated)
        summary = _add_region(tables, design, sources, subjects)
        rows = [people.index(str(each.name)) for each in subjects] if len(subjects) > 1 else []
        weights = subject_counts[rows] if rows else np.ones_like(counts[:1])
        comparisons = [each.comparisons for each in subjects]
        if design.spec.models:
            # A mean over drawn subjects is noisier than the real one, and would lower likeness.
            average = Drawn.of_subjects(comparisons, counts, np.ones((len(subjects), 1)))
            profiles.append(average.profiles(design.first_likeness_level))
        drawn = Drawn.of_subjects(comparisons, counts, weights)
        resampled = {"subjects": _n_measured(subjects)} if _n_measured(subjects) > 1 else {}
        if design.shape[1] >= MIN_RESAMPLED:
            resampled["identities"] = design.shape[1]
        invariance = np.where(summary.lost_in_noise[0, :, None], np.nan, drawn.invariance())
        pooled = {"invariance": invariance[0], "gap": drawn.gap()[0]}
        bootstraps.append(_Bootstrap(region, sources.simulated, pooled, resampled))
        if "subjects" in resampled:
            _add_bootstrap(tables, design, bootstraps[-1], drawn, invariance)
    if len(bootstraps) > 1:
        for measure in bootstraps[0].pooled:
            _add_contrasts(tables, measure, list(combinations(bootstraps, 2)))
    return profiles


def _n_measured(subjects: Sequence[Subject]) -> int:
    return sum(bool(np.isfinite(each.comparisons.within).any()) for each in subjects)


def _add_region(
    tables: Tables, design: Design, sources: Sources, subjects: Sequence[Subject]
) -> Summary:
    comparisons, names = [each.comparisons for each in subjects], [each.name for each in subjects]
    stacked = Comparisons.stacked(comparisons)
    add_similarity(tables, design, sources, stacked, names)
    # The subjects' notes are about their similarities.
    unnoted = replace(sources, notes=[None] * len(names))
    DecodingRows(design, [each.decoded for each in subjects]).add_to(tables, unnoted, names)
    tables.add(
        "recorded",
        {
            "region": sources.source,
            "subject": names,
            "compared": [each.compared for each in subjects],
            "normalise": [design.spec.normalise if each.n_channels else None for each in subjects],
            "n_channels": [each.n_channels for each in subjects],
            "n_selected": [each.n_selected for each in subjects],
            "self": 1 - mean_of_defined(stacked.own[:, 0]),
            "simulated": sources.simulated,
            "note": sources.notes,
        },
    )

    counts = jackknife_counts(design.shape[1])
    alone = [Comparisons.stacked([each]) for each in comparisons]
    average = Drawn.of_subjects(alone, counts, np.ones((len(alone), 1)))
    summary = Summary.of(average, mean_of_defined(np.moveaxis(stacked.named, 0, -1))[None])
    notes = "; ".join(
        f"in {count} of {len(subjects)} subjects, {note}" if count < len(subjects) else note
        for note in dict.fromkeys(sources.notes)
        if note and (count := sources.notes.count(note))
    )
    add_summary(tables, design, replace(sources, notes=[notes or None]), summary)

    profiles = Drawn.of(stacked, counts[:, :1]).profiles(design.first_likeness_level)[..., 0]
    between, ceiling = likeness_ceiling([each for each in profiles if np.isfinite(each).any()])
    tables.add(
        "regions",
        {
            "region": sources.source,
            "n_subjects": _n_measured(subjects),
            "between_subjects": between,
            "likeness_ceiling": ceiling,
            "simulated": sources.simulated,
            "note": "a ceiling needs two subjects whose values vary" if np.isnan(ceiling) else None,
        },
    )
    return summary


def _add_bootstrap(
    tables: Tables, design: Design, region: _Bootstrap, drawn: Drawn, invariance: Floats
) -> None:
    pooled_first = [None, *design.level_values[1:]]
    for measure, samples, levels in [
        ("within", 1 - drawn.mean(drawn.within), design.level_values),
        ("across", 1 - drawn.mean(drawn.across), design.level_values),
        ("gap", drawn.gap(), pooled_first),
        ("invariance", invariance, pooled_first),
    ]:
        interval, _ = bootstrap_interval(samples, min(region.resampled.values()))
        tables.add(
            "region_bootstrap",
            {
                "region": region.region,
                "measure": measure,
                "level": levels,
                **interval.columns("estimate"),
                "resampled": " and ".join(region.resampled),
                "simulated": region.simulated,
            },
        )


def _add_contrasts(
    tables: Tables, measure: str, pairs: Sequence[tuple[_Bootstrap, _Bootstrap]]
) -> None:
    records, p_values = [], []
    for first, second in pairs:
        sizes = [*first.resampled.values(), *second.resampled.values()]
        difference = first.pooled[measure] - second.pooled[measure]
        interval, p = bootstrap_interval(difference, min(sizes, default=0))
        p_values.append(float(p))
        records.append(
            {
                "measure": measure,
                "region": first.region,
                "minus_region": second.region,
                **{name: float(value[0]) for name, value in interval.columns("difference").items()},
                "p": float(p),
                "p_holm": None,
                "resampled": " and ".join(sorted({*first.resampled, *second.resampled})[::-1])
                or None,
                "simulated": first.simulated or second.simulated,
                "note": _why_untested(difference[0], sizes) if np.isnan(p) else None,
            }
        )
    tables.add_records("contrasts", records, p_holm=corrected(np.array(p_values), "holm"))


def _why_untested(difference: float, sizes: Sequence[int]) -> str:
    if np.isnan(difference):
        return "a region has no value"
    return "the draws do not vary" if sizes else "a test needs three identities or two subjects"
