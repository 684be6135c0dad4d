"""Regions against one another: each subject of one against the pooled RDM of another."""

from collections.abc import Sequence

import numpy as np

from invarlab_analysis.populations.method import Context
from invarlab_analysis.rsa.measuring import joined_notes
from invarlab_analysis.rsa.scoring import estimates
from invarlab_analysis.rsa.targets import Target, Targets
from invarlab_analysis.stats.arrays import Floats, Indices
from invarlab_analysis.stats.rdm_ceiling import Pool
from invarlab_analysis.stats.rdm_comparisons import compare_rdms, rdms_in_a_block
from invarlab_analysis.tables import Tables
from invarlab_core.specs.rsa_study import RsaStudySpec

_SHARED_NOISE = "one subject may be on both sides, whose noise would raise the score"


class _Predictor:
    def __init__(self, region: Target) -> None:
        self.region, self.subjects = region, [region.subjects[at] for at in region.usable]
        self._pool = Pool.of(region.comparison, region.rdms[region.usable])

    def of(self, subject: str | None) -> Floats:
        """A subject's noise is alike in all regions, so it stays out where there are others."""
        if len(self.subjects) > 1 and subject in self.subjects:
            return self._pool.without(self.subjects.index(subject))
        return self._pool.without()

    def note(self, target: Target) -> str | None:
        alone = len(self.subjects) == 1 and self.subjects[0] in target.subjects
        return _SHARED_NOISE if alone else None


def compare_regions(context: Context[RsaStudySpec], targets: Targets, tables: Tables) -> None:
    samples = targets.samples
    counts = samples.counts[: samples.draws.stop]
    for comparison, regions in targets.by_comparison().items():
        sources = [each for each in regions if len(each.usable) and len(regions) > 1]
        n_scores = len(counts) * sum(len(each.subjects) for each in regions)
        size = 2 * rdms_in_a_block(max(n_scores, *(each.rdms.size for each in regions)))
        for start in range(0, len(sources), size):
            block = [_Predictor(each) for each in sources[start : start + size]]
            for target, scores in _scores(context, block, regions, counts).items():
                others = [at for at, each in enumerate(block) if each.region is not target]
                if not others:
                    continue
                columns = estimates(scores[:, others], target, samples, context.spec)
                notes = zip(columns["note"], (block[at].note(target) for at in others), strict=True)
                names = [block[at].region.region for at in others]
                where = {"region": target.region, "predictor": names, "comparison": comparison}
                tables.add("rsa_regions", where | columns | {"note": [*map(joined_notes, notes)]})


def _scores(
    context: Context[RsaStudySpec],
    block: Sequence[_Predictor],
    regions: Sequence[Target],
    counts: Indices,
) -> dict[Target, Floats]:
    """(samples, predictors, subjects) for each region."""
    scores = {each: np.empty((len(counts), len(block), len(each.subjects))) for each in regions}
    places: dict[str | None, dict[Target, int]] = {}
    for target in regions:
        for place, subject in enumerate(target.subjects):
            places.setdefault(subject, {})[target] = place
    for subject, own in places.items():
        found = compare_rdms(
            regions[0].comparison,
            [each.of(subject) for each in block],
            [target.rdms[place] for target, place in own.items()],
            counts,
            np.array([[each.region is not target for target in own] for each in block]),
            context.cores,
        )
        for column, (target, place) in enumerate(own.items()):
            scores[target][:, :, place] = found[:, :, column]
    return scores
