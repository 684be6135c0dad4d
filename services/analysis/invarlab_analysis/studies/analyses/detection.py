"""`detection`: whether a group of units suffices to detect its target at unseen viewpoints."""

from collections.abc import Iterator

import numpy as np

from invarlab_analysis.figures.detection import GROUPS, detection_figure
from invarlab_analysis.report.sections import Grid, Plot, Section, listed, mean_and_sd, number
from invarlab_analysis.stats.across_networks import rank_sum_test, sign_test
from invarlab_analysis.stats.arrays import Floats, Indices, Responses
from invarlab_analysis.stats.blocks import joined
from invarlab_analysis.stats.detection import accuracies, activity, draw_split
from invarlab_analysis.stats.gram import centred_gram
from invarlab_analysis.studies.analysis import Analysis, LayerResults, values_of
from invarlab_analysis.studies.network import Network

CHANCE = 0.5


def run(network: Network) -> None:
    design = network.design
    for set_name in ("detection", "distractors"):
        network.layer_responses(set_name, design.spec.layers)
    rows = network.manifest("selectivity").rows(design.classes)[:, 0]
    for layer, matrix in network.layer_responses("selectivity", design.spec.layers).items():
        settings = design.spec.detection
        found = joined(activity(block, rows, settings.flat_p) for _, block in matrix.blocks())
        responsive = np.flatnonzero(~found.flat & (found.share >= settings.responsive_share))
        selective = np.concatenate([network.selective[layer, name] for name in design.classes])
        for target in design.targets:
            pools = {
                "invariant": network.typed_units(layer, target, "invariant"),
                "specific_center": network.typed_units(layer, target, "specific", 0),
                "specific_all": network.typed_units(layer, target, "specific"),
                "non_selective": np.flatnonzero(found.flat),
                "responsive_unselective": np.setdiff1d(responsive, selective),
            }
            _detect(network, layer, target, pools)


def image_rows(network: Network, target: str) -> tuple[Indices, Indices]:
    """(ranges, n) each: the target's rows in the detection set, and others' in the distractors."""
    design, distractors = network.design, network.manifest("distractors")
    settings = design.spec.detection
    others = distractors.rows([name for name in design.classes if name != target])
    # Identity by identity, so that cutting the list short leaves the classes balanced.
    others = others.transpose(1, 2, 0).reshape(len(settings.ranges), -1)
    if settings.scrambled:
        twins = distractors.rows([target], scrambled=True)[0, :, : settings.scrambled]
        others = np.hstack([twins, others])
    return network.manifest("detection").rows([target])[0], others[:, : settings.identities]


def _blocks(network: Network, layer: str, target: str) -> Iterator[tuple[slice, Responses]]:
    """Responses to the task's images, by range: the target's, then the others."""
    ours, theirs = image_rows(network, target)
    shown, others = (
        network.layer_responses(name, [layer])[layer] for name in ("detection", "distractors")
    )
    step = 4096
    for start in range(0, shown.n_units, step):
        units = slice(start, min(start + step, shown.n_units))
        both = np.concatenate([shown.columns(units)[ours], others.columns(units)[theirs]], axis=1)
        yield units, both.reshape(-1, both.shape[2])


def _detect(network: Network, layer: str, target: str, pools: dict[str, Indices]) -> None:
    settings = network.design.spec.detection
    ranges, n = sorted(settings.ranges), settings.identities
    size = min(len(pools["invariant"]), len(pools["specific_center"]))
    # All groups meet the same splits, so that they differ in their units alone.
    rng = network.rng("detection_splits", target)
    splits = [
        draw_split(n, settings.train, settings.scrambled, rng) for _ in range(settings.repeats)
    ]
    draws = {}
    for name, pool in pools.items():
        if 0 < size <= len(pool):
            rng = network.rng("detection_units", layer, target, name)
            draws[name] = np.array([rng.choice(pool, size, replace=False) for _ in splits])
    drawn = np.unique([*draws.values()]).astype(np.int64)
    kept = []

    def keeping_drawn_units() -> Iterator[Responses]:
        for units, block in _blocks(network, layer, target):
            kept.append(
                block[:, drawn[(units.start <= drawn) & (drawn < units.stop)] - units.start]
            )
            yield block

    gram_of_all, labels = centred_gram(keeping_drawn_units()), np.arange(2 * n) < n
    responses = np.hstack(kept)
    for name in GROUPS:
        network.keep_going()
        grams: Iterator[Floats] = (
            (gram_of_all for _ in splits)
            if name == "all"
            else (centred_gram([responses[:, drawn.searchsorted(u)]]) for u in draws.get(name, ()))
        )
        varied = ranges.index(settings.varied_range)
        scores = [
            [accuracies(gram, labels, split, level, settings.c) for level in (varied, 0)]
            for gram, split in zip(grams, splits, strict=False)
        ]
        first, second = np.mean(scores, axis=0) if scores else np.full((2, len(ranges)), np.nan)
        columns = {
            "units": name,
            "train_range": [settings.varied_range] + [0.0] * len(ranges),
            "test_range": [settings.varied_range, *ranges],
            "accuracy": np.array([first[varied], *second]),
            "n_units": network.layers[layer].n_units if name == "all" else size,
            "note": None
            if scores
            else "too few units"
            if size
            else "no invariant or no central units",
        }
        who = {"model": network.identity.model, "seed": network.identity.seed, "class": target}
        where = {"layer": layer, "stimulus_seed": network.stimulus_seed}
        network.tables.add("detection", who | columns | where)


def report(results: LayerResults) -> Section:
    targets, settings = results.design.targets, results.design.spec.detection
    rows, varied, widest = results.table("detection"), settings.varied_range, max(settings.ranges)
    conditions = list(dict.fromkeys([(varied, varied), (0, varied), (0, widest)]))
    grid, findings = [], []
    for target in targets:
        own = rows[rows["class"] == target]
        scores = {
            (name, train, test): values_of(
                own, "accuracy", units=name, train_range=train, test_range=test
            )
            for name in GROUPS
            for train, test in conditions
        }
        found = {
            key: results.estimate("accuracy_{}_{:g}_{:g}".format(*key), target, values)
            for key, values in scores.items()
        }
        for name, label in GROUPS.items():
            grid.append(
                [f"{target}, {label}", *(mean_and_sd(found[name, *each], 3) for each in conditions)]
            )
            both = rank_sum_test(scores[name, varied, varied], scores[name, 0, varied])
            results.test(f"accuracy_{name}_varied_vs_front_training", target, both)
            results.test(
                f"accuracy_{name}_vs_chance", target, sign_test(scores[name, 0, varied], CHANCE)
            )
        for test in dict.fromkeys([varied, widest]):
            for first, second in _COMPARED:
                difference = rank_sum_test(scores[first, 0, test], scores[second, 0, test])
                results.test(f"accuracy_{first}_vs_{second}_{test:g}", target, difference)
        invariant, specific = (
            found[name, 0, varied].mean for name in ("invariant", "specific_center")
        )
        if not np.isnan(invariant):
            findings.append(f"{number(invariant, 2)} against {number(specific, 2)} for {target}")
    return Section(
        title="Detection",
        finding=(
            f"Trained on front views and tested within ±{varied / 2:g}°, invariant units against "
            f"front-specific ones reach an accuracy of {listed(findings)}."
            if findings
            else "No target has both invariant and front-specific units to detect it with."
        ),
        method=(
            f"A linear SVM (C = {settings.c:g}) on raw responses, with {settings.train} target and "
            f"{settings.train} other images to train and {settings.identities - settings.train} of "
            f"each to test, over {settings.repeats} splits. No identity is on both sides, or "
            "helped to choose the units. Every group but all units is sampled down to the smaller "
            "of the first two. Non-selective units are nearly all silent, so responsive but "
            "unselective ones are the fairer control. All networks see one draw of azimuths per "
            "range, so the luck of that draw is in the curves but not in their bands."
        ),
        plots=[
            Plot(
                "detection",
                detection_figure(rows, targets, varied),
                f"Upper: accuracy over a range of {varied:g}°, after training on that range or on "
                "front views; dots are networks. Lower: after training on front views, by test "
                "range; bands are ± 1 s.d. The dashed line is chance.",
                figure=5,
            )
        ],
        grid=Grid(["Units", *(f"Train {a:g}°, test {b:g}°" for a, b in conditions)], grid),
    )


_COMPARED = [
    ("invariant", "specific_center"),
    ("invariant", "all"),
    ("invariant", "responsive_unselective"),
    ("specific_all", "specific_center"),
    ("specific_center", "non_selective"),
]

ANALYSIS = Analysis(run, report)
