"""Scores a model's layers against every region, a block of layers at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from invarlab_analysis.populations.method import Context
from invarlab_analysis.rsa.measuring import Cells, Geometry, joined_notes
from invarlab_analysis.rsa.targets import Target, Targets
from invarlab_analysis.stats.arrays import Floats, mean_of_defined
from invarlab_analysis.stats.corrections import corrected
from invarlab_analysis.stats.rdm_comparisons import CKA, COMPARISONS, compare_rdms, rdms_in_a_block
from invarlab_analysis.stats.rdm_inference import (
    MIN_STIMULI,
    Samples,
    held_out_score,
    mean_scores,
)
from invarlab_analysis.tables import Tables
from invarlab_core.specs.rsa_study import RsaStudySpec

_POSITIVE_BY_CHANCE = "unrelated RDMs also score above 0, so that is not tested"
_NOTHING_SHARED = "the cells that both RDMs have are too few or constant"


@dataclass(frozen=True, eq=False)
class _Scored:
    rows: pd.DataFrame
    faults: list[str | None]
    whole: Floats
    halves: Floats
    drawn_means: Floats


def estimates(
    scores: Floats, target: Target, samples: Samples, spec: RsaStudySpec
) -> dict[str, Any]:
    """Columns from (samples, models, subjects) scores."""
    means = mean_scores(scores, samples, "subjects" in spec.bootstrap.over)
    (low, high), p = means.interval(), means.p_above_zero()
    n_subjects = np.isfinite(scores[0]).sum(axis=1)
    unsampled = "stimuli" in spec.bootstrap.over and not samples.n_draws
    is_signed = COMPARISONS[target.comparison].is_signed
    notes = [
        joined_notes(
            [
                target.note,
                None if is_signed else _POSITIVE_BY_CHANCE,
                f"resampling stimuli needs {MIN_STIMULI} of them" if unsampled else None,
                None if np.isfinite(se) else "too few subjects or stimuli for an interval or test",
                "the score does not vary, so it has no test"
                if se >= 0 and np.isnan(each)
                else None,
            ]
        )
        if n
        else (target.note if all(target.faults) else _NOTHING_SHARED)
        for n, se, each in zip(n_subjects, means.se, p, strict=True)
    ]
    return {
        "score": means.mean,
        "ci_low": low,
        "ci_high": high,
        "se": means.se,
        "dof": means.dof,
        "p_above_zero": p if is_signed else p * np.nan,
        "n_subjects": n_subjects,
        "n_stimuli": samples.counts.shape[1],
        "note": notes,
    }


def score_model(
    context: Context[RsaStudySpec],
    targets: Targets,
    who: Mapping[str, Any],
    layers: Iterable[Geometry],
    tables: Tables,
    first_index: int = 1,
) -> None:
    scored: defaultdict[Target, list[_Scored]] = defaultdict(list)
    for block in _blocks(layers, targets, first_index):
        for comparison, regions in targets.by_comparison().items():
            own = {at: cells for at, each in block.items() if (cells := each.cells(comparison))}
            if not own:
                continue
            rdms = [cells.usable for cells in own.values()]
            subjects = [rdm for target in regions for rdm in target.rdms]
            scores = compare_rdms(
                comparison, rdms, subjects, targets.samples.counts, cores=context.cores
            )
            ends = np.cumsum([len(target.rdms) for target in regions])[:-1]
            for target, part in zip(regions, np.split(scores, ends, axis=2), strict=True):
                scored[target].append(_summarised(block, own, part, target, targets, context.spec))
    for target, parts in scored.items():
        _tabulate(parts, target, who, context.spec, tables)


def _blocks(
    layers: Iterable[Geometry], targets: Targets, first_index: int
) -> Iterator[dict[int, Geometry]]:
    n_samples, n = targets.samples.counts.shape
    subjects = [sum(len(each.rdms) for each in group) for group in targets.by_comparison().values()]
    size = rdms_in_a_block(max(n * n // 2, 2 * n_samples * max(subjects, default=1)))
    numbered = enumerate(layers, first_index)
    while block := dict(islice(numbered, size)):
        yield block


def _summarised(
    block: Mapping[int, Geometry],
    own: Mapping[int, Cells],
    scores: Floats,
    target: Target,
    targets: Targets,
    spec: RsaStudySpec,
) -> _Scored:
    samples, ceiling = targets.samples, target.ceiling
    columns = estimates(scores, target, samples, spec)
    shortfall = (ceiling.lower + ceiling.sway)[:, None] - scores[: len(ceiling.lower)]
    below = mean_scores(shortfall, samples, "subjects" in spec.bootstrap.over)
    lower = mean_of_defined(ceiling.lower[0])
    no_ceiling = "a noise ceiling needs two subjects" if np.isnan(lower) else None
    recorded = ~np.isnan(target.rdms).all(axis=0)
    notes = [
        cells.fault
        or joined_notes([note, no_ceiling, None if target.comparison == CKA else block[at].remark])
        for (at, cells), note in zip(own.items(), columns.pop("note"), strict=True)
    ]
    rows = pd.DataFrame(
        {"layer": [block[at].name for at in own], "layer_index": list(own)}
        | {"region": target.region, "comparison": target.comparison}
        | columns
        | {
            "n_pairs": [(recorded & ~np.isnan(cells.usable)).sum() for cells in own.values()],
            "ceiling_lower": lower,
            "ceiling_upper": mean_of_defined(ceiling.upper),
            "p_below_ceiling": below.p_above_zero(),
            "note": notes,
        }
    )
    return _Scored(
        rows,
        [cells.fault for cells in own.values()],
        scores[0].copy(),
        scores[samples.halves].copy(),
        mean_of_defined(scores[samples.draws]),
    )


def _tabulate(
    parts: Sequence[_Scored],
    target: Target,
    who: Mapping[str, Any],
    spec: RsaStudySpec,
    tables: Tables,
) -> None:
    rows = pd.concat([part.rows for part in parts], ignore_index=True)
    for test in ("p_above_zero", "p_below_ceiling"):
        adjusted = corrected(rows[test].to_numpy(float), spec.correction)
        rows.insert(list(rows).index(test) + 1, f"{test}_corrected", adjusted)
    tables.add("rsa_scores", {**who, **{str(name): rows[name] for name in rows}})

    whole = np.vstack([part.whole for part in parts])
    place = ["layer", "layer_index", "region", "comparison"]
    faults = [fault for part in parts for fault in part.faults]
    tables.add(
        "rsa_subject_scores",
        {**who, **{name: rows[name].repeat(len(target.subjects)) for name in place}}
        | {"subject": target.subjects * len(rows), "score": whole.ravel()}
        | {
            "note": [
                (fault or own or _NOTHING_SHARED) if np.isnan(score) else None
                for fault, scores in zip(faults, whole, strict=True)
                for own, score in zip(target.faults, scores, strict=True)
            ]
        },
    )
    if (n_layers := int(rows["score"].count())) > 0:
        best = int(np.nanargmax(rows["score"]))
        halves = np.concatenate([part.halves for part in parts], axis=1)
        held_out = held_out_score(whole, halves, "subjects" in spec.bootstrap.over)
        drawn = np.hstack([part.drawn_means for part in parts])
        wins = (drawn[:, best] >= np.fmax.reduce(drawn, axis=1))[np.isfinite(drawn[:, best])]
        tables.add(
            "rsa_best_layers",
            {**who, **{name: rows[name][best] for name in [*place, "score"]}}
            | {
                "held_out_score": held_out,
                "share_of_draws": wins.mean() if len(wins) else None,
                "n_layers": n_layers,
                "note": "too few subjects or stimuli to hold out" if np.isnan(held_out) else None,
            },
        )
